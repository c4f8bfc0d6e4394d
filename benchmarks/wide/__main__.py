"""`python -m benchmarks.wide Resuming Link` times the cells whose feature and interface begin so."""

import sys

from ..stock_flower import STOCK_FLOWER
from . import FEATURES, INTERFACES, measure

title, name = sys.argv[1:]
for feature in FEATURES:
    for way in *INTERFACES, STOCK_FLOWER:
        if feature.title.startswith(title) and way.name.startswith(name):
            measure(feature, way)
