"""Made-up data at a small size, a usual size and ten times that, start-up included. The target for the
largest is 12 times the usual size's time, so that nothing grows faster than its work. A dash means that the
interface does not offer the feature.

- **Interfaces.** The command and Python simulate, and so does Ray, whose own start counts. The link is
  `umbel serve` and an `umbel join` for each of up to ten devices; any more share a process, 250 to each.
  With the phone page, one of the devices is Chromium as a Pixel 7, on its first visit.
- **Cluster jobs** have 9 devices, 100,000 weights and 5 rounds of one step, unless the row says otherwise.
  Reading is timed until the first round is on record, or in a simulation until that round's run has ended. So
  is export where a job names the `.keras` file: on the link and Ray. Images are JPEG files of 96 x 96.
- **Resuming** lasts from restarting every killed process until the run is a round further than it had been.
  For a phone it lasts from reloading the page until it contributes again.
- **Vertical jobs**, the last four rows, train for 3 epochs on 100 columns. The wide table has 10,000 rows,
  and joint prediction 20 columns. From Python, one model's predictions stay in memory.
"""

from .features import FEATURES
from .interfaces import COMMAND, LINK, PYTHON, RAY
from .matrix import Cell, measure
from .matrix import table as table
from .phone import PHONE

INTERFACES = COMMAND, PYTHON, LINK, RAY, PHONE


def run() -> list[Cell]:
    return [measure(feature, way) for feature in FEATURES for way in INTERFACES]
