"""Random nets, with the answers that AlexeyAB's Darknet gave. To record them anew:

DARKNET_LIBRARY=libdarknet.so python -m tests.end_to_end.differential darknet --count 40 --folder cases
tar -C cases -cJf tests/frontends/darknet/recorded.tar.xz .
"""

from pathlib import Path

from tests.end_to_end.differential.compare import check_case
from tests.end_to_end.differential.recorded import recorded_cases

case = recorded_cases(Path(__file__).with_name("recorded.tar.xz"))


def test_drawn_net(case):
    check_case(case, "numpy")
