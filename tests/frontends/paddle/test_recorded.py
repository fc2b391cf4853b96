"""Models from every differential recipe, with the answers that Paddle 3.3, 2.6 and 1.8 gave. To record them anew:

python -m tests.end_to_end.differential paddle --python PADDLE_3_PYTHON --count 65 --folder cases/pir
python -m tests.end_to_end.differential paddle --python PADDLE_2_PYTHON --count 65 --folder cases/program_desc
python -m tests.end_to_end.differential paddle_sequences --python PADDLE_1_PYTHON --count 26 --folder cases/sequences
tar -C cases -cJf tests/frontends/paddle/recorded.tar.xz pir program_desc sequences
"""

from pathlib import Path

from tests.end_to_end.differential.compare import check_case
from tests.end_to_end.differential.recorded import recorded_cases

case = recorded_cases(Path(__file__).with_name("recorded.tar.xz"))


def test_drawn_model(case):
    check_case(case, "numpy")
