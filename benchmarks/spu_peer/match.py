"""match.py A.csv B.csv: the intersection of two files' `id` columns by RR22, told to both parties."""

import json
import os
import sys
import time
from typing import Any

from pair import run_pair
from spu import psi


def match(link: Any, path: str) -> tuple[float, int]:
    config = psi.PsiExecuteConfig(
        protocol_conf=psi.PsiProtocolConfig(protocol=psi.PsiProtocol.PROTOCOL_RR22, broadcast_result=True),
        input_params=psi.InputParams(path=path, selected_keys=["id"], keys_unique=True),
        output_params=psi.OutputParams(
            path=os.path.abspath(f"matched-{link.rank}.csv"), disable_alignment=True
        ),
        checkpoint_conf=psi.CheckpointConfig(enable=False, path=os.path.abspath(f"checkpoint-{link.rank}")),
    )
    link.barrier()
    start = time.perf_counter()
    report = psi.psi_execute(config, link)
    return time.perf_counter() - start, report.intersection_count


if __name__ == "__main__":
    seconds, matched = zip(*run_pair(match, [(path,) for path in sys.argv[1:]]), strict=True)
    print(json.dumps({"seconds": max(seconds), "matched": matched[0]}))
