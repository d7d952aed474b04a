"""The aten operators that join no floats, by name and without a last underscore.

PyTorch's own tags mark the views and most element-wise operators. An operator that is neither marked, nor listed here,
nor covered by a rule counts as depending on order. So a new one is refused until it has been looked at.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


#: They copy, pick, compare or count items, or make new ones.
FREE_OF_ORDER = _names("""
    _aminmax _amp_foreach_non_finite_check_and_unscale _amp_update_scale _assert_async _assert_tensor_metadata
    _chunk_cat _conj_physical _copy_from _copy_from_and_resize _cummax_helper _cummin_helper _dirichlet_grad
    _foreach_copy _foreach_max _foreach_zero _fused_dropout _fused_sdp_choice _has_same_storage_numel _lazy_clone
    _linalg_check_errors _local_scalar_dense _masked_scale _new_zeros_with_same_feature_meta _pack_padded_sequence
    _pin_memory _reshape_copy _resize_output _sample_dirichlet _segment_reduce_backward _stack _standard_gamma
    _standard_gamma_grad _to_copy _unique _unique2 _unsafe_index _unsafe_masked_index _unsafe_view
    _upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d adaptive_max_pool2d
    adaptive_max_pool3d all allclose amax amin aminmax any argmax argmin as_strided_scatter bernoulli binomial
    block_diag bucketize cat cauchy ceil channel_shuffle clamp clamp_max clamp_min clone complex conj_physical
    constant_pad_nd copy copysign count_nonzero cummax cummin dense_dim diag_embed diagonal_backward diagonal_scatter
    embedding empty_like eq equal exponential fake_quantize_per_channel_affine_cachemask
    fake_quantize_per_tensor_affine_cachemask fill flip floor fmax fmin frexp full_like gather ge geometric gt
    hardshrink hardshrink_backward hardtanh hardtanh_backward hash_tensor heaviside histc im2col index index_copy
    index_fill index_select is_coalesced is_pinned is_same_size is_set_to isin isinf isnan isneginf isposinf kthvalue le
    lift linalg_cross linspace log_normal logical_and logical_not logical_or logical_xor logspace lt lu_unpack
    masked_fill masked_scatter masked_scatter_backward masked_select max max_pool2d_with_indices max_pool3d_with_indices
    max_unpool2d max_unpool3d maximum median min minimum mode nan_to_num nanmedian native_channel_shuffle native_dropout
    ne neg new_empty new_empty_strided new_full new_ones new_zeros nextafter nll_loss2d_backward nll_loss_backward
    nonzero nonzero_static normal normal_functional ones_like pixel_shuffle pixel_unshuffle poisson rand_like
    randint_like randn_like random record_stream reflection_pad1d reflection_pad2d reflection_pad3d relu repeat
    repeat_interleave replication_pad1d replication_pad2d replication_pad3d roll rot90 rrelu_with_noise
    rrelu_with_noise_backward searchsorted select_backward select_scatter sign signbit slice_backward
    softshrink_backward sparse_dim stack take threshold threshold_backward tril triu trunc uniform unique_consecutive
    unique_dim unique_dim_consecutive unsafe_split unsafe_split_with_sizes upsample_nearest1d upsample_nearest2d
    upsample_nearest3d where zero zeros_like
""")

#: Element-wise, though PyTorch does not mark them so.
POINTWISE = _names("""
    _add_relu _prelu_kernel _prelu_kernel_backward addr binary_cross_entropy_backward elu_backward floor_divide glu
    glu_backward hardsigmoid_backward hardswish hardswish_backward huber_loss_backward leaky_relu leaky_relu_backward
    log_sigmoid_backward log_sigmoid_forward mish_backward mse_loss_backward polar smooth_l1_loss_backward
    softplus_backward
""")

#: On floats and doubles, with no option, these are one correctly rounded step, which gives the same bits in a vector.
ONE_STEP = _names("abs add div mul reciprocal rsub sub")

#: Element-wise on a GPU. On the CPU their kernels cannot be made to take items one by one.
FREE_ON_GPU = _names("""
    _fused_adagrad _fused_adam _fused_adamw _fused_sgd _thnn_fused_gru_cell _thnn_fused_lstm_cell
""")


def _overwrites(args: tuple[Any, ...], _kwargs: dict[str, Any]) -> bool:
    return len(args) < 4 or not args[3]


#: Whether a call of one of these, with its arguments and keywords, is free of order.
FREE_IF: dict[str, Callable[[tuple[Any, ...], dict[str, Any]], bool]] = {
    **dict.fromkeys(("index_put", "_index_put_impl", "_unsafe_index_put", "put"), _overwrites),
    "sort": lambda _, kwargs: bool(kwargs.get("stable")),
    "ldexp": lambda args, _: not (args[0].is_complex() or args[1].is_complex() or args[1].is_floating_point()),
    "native_dropout_backward": lambda args, _: not args[0].is_complex(),
    "scatter": lambda _, kwargs: "reduce" not in kwargs,
    # With replacement, a GPU takes a running sum of each row.
    "multinomial": lambda args, _: args[0].is_cpu or args[1] == 1 or len(args) < 3 or not args[2],
}
