"""The options that cannot change an inference model's answer, and so need no reader."""

import re

_HARMLESS = re.compile(
    r"""
    # Bookkeeping.
    op_\w+ | name | struct_name | origin_id | chunk_id | stop_gradient | persistable | infer_flags | @\w+@
    | in_dtype | interp_method | input_size | hidden_size | [xy]_data_format
    # Where, and with which library, a kernel runs.
    | place | place_type | force_cpu | use_cudnn | use_mkldnn | use_onednn | use_addto | use_quantizer | inplace
    | workspace_size_MB | exhaustive_search | im2col_step | overwrite | stable | sorted | numeric_stable_mode
    # Settings of oneDNN kernels, which count only beside a switch that is refused when it is on.
    | (mkldnn|onednn)_data_type | force_fp32_output | [Ss]cale_(in|in_eltwise|out|weights|x|y)
    | fuse_(alpha|beta|brelu_threshold)
    # Training.
    | is_test | momentum | moving_rate | window_size | seed | fix_seed | dropout_prob | sparse | is_sparse
    | is_distributed | remote_prefetch | trainer_id | slot | entry | table_class | grad_inplace
    # What quantization tools have observed.
    | \w+_threshold | with_quant_attr | skip_quant | quantization_type | (activation|weight)_bits | bit_length
    """,
    re.VERBOSE,
)


def is_harmless(name: str) -> bool:
    return bool(_HARMLESS.fullmatch(name))
