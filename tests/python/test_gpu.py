"""Streams, graphs, devices and operators given as code."""

import concurrent.futures
import importlib

import numpy as np
import pytest
import warpfold as wf
from oracle import assert_same_bits, fold_rows, noisy
from places import Place, needs
from test_compiling import BLEND, lto_ir

DELAY = 200_000_000  # Cycles: a tenth of a second.


@pytest.fixture
def torch():
    return needs("torch", gpu=True)


@pytest.fixture
def cupy():
    return needs("cupy", gpu=True)


def test_work_goes_on_the_current_stream_and_does_not_wait(torch):
    x = torch.zeros(1000, device="cuda")
    wf.sum(x), wf.cumsum(x), x.fill_(0), torch.cuda._sleep(1)
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(DELAY)
        x.fill_(2)
        total, running = wf.sum(x), wf.cumsum(x)
        assert not stream.query()
        assert (total.item(), running[-1].item()) == (2000, 2000)


def test_a_given_stream_and_the_current_one_follow_each_other(torch, cupy):
    for stream in (torch.cuda.Stream(), cupy.cuda.Stream(non_blocking=True)):
        x = torch.zeros(1000, device="cuda")
        wf.sum(x), x.fill_(0)
        torch.cuda._sleep(DELAY)
        x.fill_(2)
        total = wf.sum(x, stream=stream)
        assert total.item() == 2000


def test_arrays_of_two_libraries_on_two_streams(torch, cupy):
    with cupy.cuda.Stream(non_blocking=True):
        a, b = cupy.ones(1000, "f4"), torch.zeros(1000, device="cuda")
        wf.dot(a, b), b.fill_(0)
        torch.cuda._sleep(DELAY)
        b.fill_(2)
        assert wf.dot(a, b).get() == 2000
        assert wf.sum(a, stream=torch.cuda.current_stream(), out=b[0]).item() == 1000


def test_the_cuda_array_interface_is_read_in_its_streams_order(torch, cupy):
    class Foreign:
        def __init__(self, tensor, stream):
            self.tensor = tensor
            interface = tensor.__cuda_array_interface__
            self.__cuda_array_interface__ = {
                **interface,
                "version": 3,
                "stream": stream.cuda_stream,
                "data": (interface["data"][0], True),
            }

    with torch.cuda.stream(stream := torch.cuda.Stream()):
        x = torch.zeros(2000, device="cuda")
        torch.cuda._sleep(DELAY)
        x.fill_(2)
    total = wf.sum(Foreign(x[::2], stream))
    assert (cupy.asarray(total).item(), torch.from_dlpack(total).item()) == (2000, 2000)
    with pytest.raises(ValueError, match="read-only"):
        wf.sum(x, out=Foreign(x[0], stream))


def test_calls_can_be_captured_even_the_first(torch):
    x, offsets = torch.ones(100_000, device="cuda"), torch.tensor([0, 5, 100_000], device="cuda")
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        total = wf.reduce(x, lambda a, b: a + b + 0 * a)
        parts = wf.segmented_reduce(x, offsets, "sum")
        with pytest.raises(ValueError, match=r"captured.*reduce_by_key"):
            wf.reduce_by_key(x, x, "sum")
        with pytest.raises(ValueError, match=r"captured.*lists"):
            wf.segmented_reduce(x, [0, 5], "sum")
    for value in (2, 3):
        x.fill_(value)
        graph.replay()
        assert (total.item(), parts.tolist()) == (value * 100_000, [value * 5, value * 99_995])


def test_a_second_stream_joins_a_capture(torch, cupy):
    x, side, out = torch.ones(100_000, device="cuda"), torch.cuda.Stream(), torch.zeros((), device="cuda")
    y, index = cupy.asarray(x), torch.zeros(100_000, dtype=torch.int64, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        totals = [wf.sum(x * 1, stream=side) * 1, wf.cumsum(x, stream=side)[-1], wf.sum(y, out=out)]
        totals.append(wf.reduce_by_index(x, index, 1, "sum", stream=side))
    for value in (2, 3):
        x.fill_(value)
        graph.replay()
        assert [each.item() for each in totals] == [value * 100_000] * 4


def test_an_index_beside_a_plan_is_followed_in_a_graph(torch):
    x, index = torch.tensor([1.0, 2, 4], device="cuda"), torch.tensor([0, 1, 0], device="cuda")
    plan, wt = wf.groups(index, 2), importlib.import_module("warpfold.torch")
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        results = wf.reduce_by_index(x, index, plan, "sum"), wt.reduce_by_index(x, index, plan)
    index[2] = 1
    graph.replay()
    assert [each.tolist() for each in results] == [[1, 6]] * 2


def test_a_result_outlives_its_consumers_work(torch):
    class Foreign:
        def __init__(self, tensor):
            self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__

    inputs = [torch.full((1000,), float(k), device="cuda") for k in range(4)]
    torch.from_dlpack(wf.sum(Foreign(inputs[0]))) * 1, torch.cuda.synchronize()
    side, results = torch.cuda.Stream(), []
    with torch.cuda.stream(side):
        torch.cuda._sleep(DELAY)
    for x in inputs:
        total = wf.sum(Foreign(x))
        with torch.cuda.stream(side):
            results.append(torch.from_dlpack(total) * 1)
        del total
    torch.cuda.synchronize()
    assert [each.item() for each in results] == [0, 1000, 2000, 3000]


def test_memory_that_is_filled_when_allocated_is_filled_first(torch):
    x, index = torch.ones(1 << 22, device="cuda"), torch.arange(1 << 22, device="cuda") % 1024
    side = torch.cuda.Stream()
    torch.use_deterministic_algorithms(True)
    try:
        for _ in range(10):
            torch.cuda._sleep(DELAY // 20)
            assert (wf.reduce_by_index(x, index, 1024, "sum", stream=side, check=False) == 4096).all()
    finally:
        torch.use_deterministic_algorithms(False)


def test_without_the_check_a_bad_segment_is_empty():
    place = Place("cupy")
    assert wf.segmented_reduce(place([1, 2, 3]), place([0, 2, 1, 9]), "sum", check=False).tolist() == [3, 0, 0]


def test_arrays_on_different_devices_are_refused(gpu_place):
    x, out = gpu_place([1.0, 2.0]), np.full((), 7.0)
    with pytest.raises(ValueError, match="on the host and GPU 0"):
        wf.sum(x, out=out)
    with pytest.raises(ValueError, match="on the host and GPU 0"):
        wf.segmented_reduce(x, np.array([0, 2]), "sum")
    assert (out, gpu_place.read(wf.sum(x))) == (7, 3)


def test_a_misaligned_gpu_array_is_named(cupy):
    memory = cupy.zeros(100, "u1")
    with pytest.raises(ValueError, match="1 bytes past an address aligned"):
        wf.sum(cupy.ndarray((3,), "f4", memory.data + 1))
    with pytest.raises(ValueError, match="not aligned"):
        wf.sum(cupy.ndarray((3,), "f4", memory.data, strides=(5,)))


def test_operators_as_source_and_as_lto_ir(tmp_path):
    place, x = Place("cupy"), noisy(70_001)
    expected = fold_rows(x, lambda a, b: a * np.float32(0.3) + b)
    for op in (
        wf.CudaOperator("blend", source="float blend(float a, float b) { return a * 0.3f + b; }"),
        wf.CudaOperator("blend", source=BLEND),
        wf.CudaOperator("blend", ltoir=lto_ir(BLEND, tmp_path)),
    ):
        assert_same_bits(place.read(wf.reduce(place(x), op)), expected)
        assert_same_bits(place.read(wf.scan(place(x), op))[-1], expected)

    compose = wf.CudaOperator(
        "then", source="struct map { long a, b; }; map then(map f, map g) { return {g.a * f.a, g.a * f.b + g.b}; }"
    )
    assert place.read(wf.reduce(wf.zip(place([2, 3, 5]), place([1, 4, 6])), compose)) == (30, 41)


def test_source_that_does_not_compile_writes_nothing(gpu_place):
    x = gpu_place([1.0, 2.0])
    with pytest.raises(wf.CompileError, match="oops"):
        wf.reduce(x, wf.CudaOperator("f", source="oops"))
    assert gpu_place.read(wf.sum(x)) == 3


def test_values_over_a_kibibyte_are_refused():
    with pytest.raises(TypeError, match="1024 bytes"):
        wf.reduce(Place("cupy")(np.zeros(2, [("many", "f8", 129)])), lambda a, _: a)


def test_threads_that_have_never_used_cuda(cupy):
    x = cupy.arange(100_000)
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert [
            int(each) for each in pool.map(lambda k: wf.reduce(x, lambda a, b: a ^ b ^ 0 * a, k), range(64))
        ] == list(range(64))
