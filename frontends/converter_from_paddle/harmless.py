"""The options that cannot change an inference model's answer, and so need no reader."""

import re

_HARMLESS = re.compile(
    r"""
    # Bookkeeping.
    op_(role|role_var|namescope|callstack|device) | struct_name | origin_id | chunk_id | stop_gradient | persistable
    | name | infer_flags | @\w+@ | in_dtype | [xy]_data_format
    # Where, and with which library, a kernel runs.
    | place | place_type | force_cpu | use_(cudnn|mkldnn|onednn|addto|quantizer) | inplace | workspace_size_MB
    | exhaustive_search | im2col_step
    # Settings of oneDNN kernels, which count only beside a switch that is refused when it is on.
    | (mkldnn|onednn)_data_type | force_fp32_output | [Ss]cale_(in|in_eltwise|out|weights|x|y)
    | fuse_(alpha|beta|brelu_threshold)
    # Training.
    | is_test | momentum | moving_rate | sparse | is_sparse | is_distributed | remote_prefetch | trainer_id | slot
    | entry | table_class | grad_inplace
    # What quantization tools note on the operators around their own.
    | (out|\w+\d)_threshold | with_quant_attr | skip_quant | quantization_type | (activation|weight)_bits | bit_length
    """,
    re.VERBOSE,
)


def is_harmless(name: str) -> bool:
    return bool(_HARMLESS.fullmatch(name))
