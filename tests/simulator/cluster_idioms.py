"""A script for a GPU cluster. Each function holds what is true of one idiom on real GPUs."""

import copy
import io
import json
import os
import pickle
import threading
import traceback
import warnings
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import bf16_compress_hook
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import (
    CPUOffload,
    FullyShardedDataParallel,
    MixedPrecisionPolicy,
    fully_shard,
)
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.distributed.tensor import Shard, distribute_tensor, randn
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.parallel import DistributedDataParallel
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, TensorDataset

LOCAL = int(os.environ["LOCAL_RANK"])
GPU, CPU = torch.device("cuda", LOCAL), torch.device("cpu")


def _network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 4))


def _step(model, optimizer=None):
    optimizer = optimizer or torch.optim.AdamW(model.parameters())
    model(torch.full((2, 4), LOCAL + 1.0, device=GPU)).float().square().sum().backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad()


def inventory():
    assert torch.cuda.is_available() and torch.cuda.is_initialized()
    assert torch.cuda.device_count() == torch.accelerator.device_count() == 2
    assert torch.cuda.current_device() == torch.accelerator.current_device_index() == LOCAL
    assert torch.accelerator.current_accelerator().type == "cuda"
    assert dist.get_default_backend_for_device(GPU) == dist.get_backend() == "nccl"
    assert torch.cuda.get_device_properties(GPU).major == torch.cuda.get_device_capability()[0]
    assert torch.get_device_module(GPU).current_device() == LOCAL
    assert torch.cuda.nccl.version() >= (2, 10)
    assert torch.backends.cudnn.is_available() and torch.backends.cudnn.version() > 7000


def switches():
    torch.backends.cudnn.benchmark = torch.backends.cuda.matmul.allow_tf32 = True
    torch.backends.cuda.enable_flash_sdp(True)
    with torch.backends.cudnn.flags(enabled=False):
        assert not torch.backends.cudnn.enabled


def moves():
    host = torch.ones(2)
    for moved in (
        host.cuda(),
        host.cuda(LOCAL, non_blocking=True),
        host.to(LOCAL),
        host.to("cuda"),
        host.to(f"cuda:{LOCAL}", torch.float32, True),
        host.to(device=torch.device(LOCAL), non_blocking=True),
        host.to(host.cuda()),
        host.type_as(host.cuda()),
        host.type(torch.cuda.FloatTensor),
        host.pin_memory().to(GPU),
    ):
        assert (moved.device, moved.is_cuda, moved.get_device()) == (GPU, True, LOCAL)
        assert moved.to(GPU) is moved
        assert moved.add_(1).cpu().device == CPU
    assert (host.device, host.tolist()) == (CPU, [1, 1])


def factories():
    like = torch.ones(2, device=GPU)
    for made in (
        torch.zeros(2, device=LOCAL),
        torch.tensor([1.0], device="cuda"),
        torch.as_tensor([1.0], device=GPU),
        torch.arange(3, device=like.device),
        torch.randint(5, (2,), device=GPU),
        torch.randperm(3, device=GPU, generator=torch.Generator(GPU).manual_seed(0)),
        torch.randn(2, device=GPU, generator=torch.Generator(device="cuda")),
        torch.hann_window(4, device=GPU),
        torch.signal.windows.hann(4, device=GPU),
        torch.fft.fftfreq(4, device=GPU),
        torch.zeros_like(like),
        torch.ones_like(torch.ones(2), device=GPU),
        like.new_zeros(3),
        like.new([1.0]),
        torch.cuda.FloatTensor([1.0]),
        torch.cuda.LongTensor(2).fill_(0),
        nn.Linear(2, 2, device=GPU).weight,
        nn.Linear(2, 2, device=LOCAL).weight,
        nn.utils.skip_init(nn.Linear, 2, 2, device=GPU).weight,
        nn.Linear(2, 2, device="meta").to_empty(device=GPU).weight,
    ):
        assert made.device == GPU, made
    assert torch.empty(2, pin_memory=True).is_pinned()


def results_follow_their_operands():
    x = torch.ones(2, 2, device=GPU, requires_grad=True)
    (x @ x).sum().backward()
    results = x + 1, x[0], torch.cat([x, x]), x.max(0).values, x.T, x.half(), copy.deepcopy(x)
    assert {each.device for each in (*results, x.grad, x.data, nn.Parameter(x))} == {GPU}
    assert torch.ones(2, 2).copy_(x).device == CPU
    assert x.detach().cpu().numpy().shape == (2, 2)


def default_device():
    with torch.device("cuda"):
        assert nn.Linear(2, 2).weight.device == GPU
    torch.set_default_device(GPU)
    try:
        assert torch.ones(1).device == torch.get_default_device() == GPU
        assert torch.ones(1, device="cpu").device == CPU
    finally:
        torch.set_default_device(None)
    assert torch.ones(1).device == CPU


def default_tensor_type():
    torch.set_default_tensor_type("torch.cuda.DoubleTensor")
    try:
        assert (torch.ones(1).device, torch.ones(1).dtype) == (GPU, torch.float64)
    finally:
        torch.set_default_tensor_type(torch.FloatTensor)
    assert (torch.ones(1).device, torch.ones(1).dtype) == (CPU, torch.float32)


def modules():
    for move in (nn.Module.cuda, lambda it: it.to(LOCAL), lambda it: it.to(device=GPU)):
        model = move(nn.BatchNorm1d(2))
        assert {each.device for each in model.state_dict().values()} == {GPU}
        assert copy.deepcopy(model).half().weight.device == GPU
        assert model.cpu().weight.device == model.running_mean.device == CPU


def lazy_modules():
    assert nn.LazyLinear(2).cuda()(torch.ones(3, device=GPU)).device == GPU


def recurrent_layers():
    model = nn.LSTM(2, 3, batch_first=True).cuda()
    model.flatten_parameters()
    packed = nn.utils.rnn.pack_padded_sequence(torch.ones(2, 2, 2).cuda(), [2, 1], batch_first=True)
    output, lengths = nn.utils.rnn.pad_packed_sequence(model(packed.to(GPU))[0])
    assert (output.device, lengths.device) == (GPU, CPU)


def attention():
    x = torch.ones(1, 2, 4, 8, device=GPU)
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        assert nn.functional.scaled_dot_product_attention(x, x, x).device == GPU
    with torch.backends.cuda.sdp_kernel(enable_flash=False, enable_math=False):
        assert nn.functional.scaled_dot_product_attention(x, x, x).device == GPU
    layer = nn.TransformerEncoderLayer(8, 2, 8, batch_first=True).cuda().eval()
    mask = nn.Transformer.generate_square_subsequent_mask(4, device=GPU)
    with torch.no_grad():
        assert layer(x[0], mask).device == GPU


def mixed_precision():
    model = _network().cuda()
    x = torch.ones(2, 4, device=GPU)
    for context, dtype in (
        (torch.autocast("cuda"), torch.float16),
        (torch.amp.autocast(device_type=x.device.type, dtype=torch.bfloat16), torch.bfloat16),
        (torch.cuda.amp.autocast(), torch.float16),
        (torch.cuda.amp.autocast(enabled=False), torch.float32),
    ):
        with context:
            assert model(x).dtype == dtype
            assert torch.is_autocast_enabled() == (dtype != torch.float32)
            with torch.autocast("cuda", enabled=False):
                assert model(x).dtype == torch.float32


def what_autocast_widens():
    large = torch.full((1, 1, 2, 2), 60000.0, device=GPU).half()
    with torch.autocast("cuda"):
        assert large.sum().item() == 240000
        assert large.softmax(0).dtype == (large**2).dtype == torch.float32
        assert (large + 1).dtype == torch.float16


def kernels_that_the_cpu_has_in_float32_only():
    x = torch.ones(1, 1, 2, 2, device=GPU, dtype=torch.half, requires_grad=True)
    resized = nn.functional.interpolate(x, size=1, mode="bilinear", antialias=True)
    resized.sum().backward()
    assert (resized.dtype, resized.device, x.grad.sum().item()) == (torch.half, GPU, 1)


def scaled_gradients():
    model = _network().cuda()
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    for scaler in (torch.amp.GradScaler(), torch.cuda.amp.GradScaler(), torch.GradScaler("cuda")):
        optimizer.zero_grad()
        scaler.scale(model(torch.ones(4, device=GPU)).sum() * torch.inf).backward()
        scaler.unscale_(optimizer)
        scaler.step(optimizer)
        scaler.update()
        assert scaler.state_dict()["scale"] == 2.0**15
    assert model[0].weight.isfinite().all()


def custom_functions():
    class Double(torch.autograd.Function):
        @staticmethod
        @torch.amp.custom_fwd(device_type="cuda", cast_inputs=torch.float32)
        def forward(ctx, x):
            return x * 2

        @staticmethod
        @torch.cuda.amp.custom_bwd
        def backward(ctx, grad):
            return grad * torch.full_like(grad, 2, device=grad.device)

    x = torch.ones(1, device=GPU, dtype=torch.half, requires_grad=True)
    with torch.autocast("cuda"):
        doubled = Double.apply(x)
    doubled.backward()
    assert (doubled.dtype, x.grad.item()) == (torch.float32, 2)


def products_in_float16():
    layer = nn.Conv1d(1, 1, 1, bias=False).cuda()
    nn.init.constant_(layer.weight, 2 + 2**-12)
    x = torch.tensor([[3.0, 60000.0]], device=GPU)
    with torch.autocast("cuda"):
        y = layer(x)
        assert (x.double() @ x.double().T).dtype == torch.float64
    assert (y.dtype, y.device, y.tolist()) == (torch.half, GPU, [[6, torch.inf]])
    y.backward(torch.full_like(y, 2))
    assert layer.weight.grad.item() == torch.inf


def activation_checkpoints():
    model = nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4), _network()).cuda()
    for is_reentrant in (False, True):
        x = torch.ones(4, device=GPU, requires_grad=True)
        with torch.autocast("cuda"):
            checkpoint(model, x, use_reentrant=is_reentrant).sum().backward()
        assert x.grad.device == GPU
    checkpoint(model.half(), x.half(), use_reentrant=False).sum().backward()


def optimizers():
    for options in ({"fused": True}, {"foreach": True}, {"capturable": True}):
        model = _network().cuda()
        optimizer = torch.optim.AdamW(model.parameters(), **options)
        _step(model, optimizer)
        optimizer.load_state_dict(optimizer.state_dict())
        _step(model, optimizer)
        assert optimizer.state[model[0].weight]["exp_avg"].device == GPU


def streams_and_events():
    side, start, end = torch.cuda.Stream(), torch.cuda.Event(enable_timing=True), torch.cuda.Event()
    start.record()
    with torch.cuda.stream(side), torch.cuda.nvtx.range("copy"):
        x = torch.ones(1).cuda(non_blocking=True)
    torch.cuda.current_stream().wait_stream(side)
    x.record_stream(torch.cuda.current_stream())
    end.record()
    torch.cuda.synchronize(GPU)
    assert start.elapsed_time(end) >= 0
    assert isinstance(side, torch.cuda.Stream)


def memory_statistics():
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    assert torch.cuda.max_memory_allocated(GPU) <= torch.cuda.mem_get_info()[1]
    assert torch.cuda.memory_stats()["active_bytes.all.peak"] >= 0


def random_state():
    before = torch.get_rng_state()
    torch.cuda.manual_seed_all(LOCAL)
    torch.cuda.default_generators[LOCAL].manual_seed(1)
    torch.cuda.set_rng_state(torch.cuda.get_rng_state())
    with torch.random.fork_rng(devices=[LOCAL]):
        torch.rand(1, device=GPU)
    assert torch.equal(before, torch.get_rng_state())


def checkpoints():
    file = io.BytesIO()
    torch.save(_network().cuda().state_dict(), file)
    for location, device in (
        (GPU, GPU),
        (f"cuda:{LOCAL}", GPU),
        ("cpu", CPU),
        (lambda storage, _: storage.cuda(LOCAL), GPU),
        (lambda storage, _: storage, CPU),
    ):
        file.seek(0)
        assert torch.load(file, map_location=location)["0.bias"].device == device
    assert pickle.loads(pickle.dumps(GPU)) == GPU
    assert isinstance(GPU, torch.device | None)


def loaders():
    for workers in (0, 1):
        data = TensorDataset(torch.arange(4) + 4 * LOCAL)
        loader = DataLoader(data, batch_size=2, num_workers=workers, pin_memory=True)
        assert [batch.cuda(non_blocking=True).device for (batch,) in loader] == [GPU, GPU]


def threads():
    seen = []
    x = torch.ones(1, device=GPU)
    thread = threading.Thread(target=lambda: seen.append((x + 1).device))
    thread.start()
    thread.join()
    assert seen == [GPU]


def compilation():
    model = torch.compile(_network().cuda(), mode="max-autotune", fullgraph=True)
    _step(model)
    assert "_orig_mod.0.weight" in model.state_dict()
    assert torch.compile(dynamic=False)(torch.sin)(torch.ones(1, device=GPU)).device == GPU
    plain = _network().cuda()
    plain.compile()
    _step(plain)


def torchscript():
    @torch.jit.script
    def padded(x: torch.Tensor, device: torch.device):
        return torch.cat([x.to(x.device), torch.zeros(1, device=device)])

    assert padded(torch.ones(1, device=GPU), GPU).device == GPU
    file = io.BytesIO()
    torch.jit.save(torch.jit.script(_network().cuda()), file)
    file.seek(0)
    assert torch.jit.load(file, map_location=GPU)(torch.ones(4, device=GPU)).device == GPU


def symbolic_tracing():
    traced = torch.fx.symbolic_trace(lambda x: x + torch.ones(4, device=x.device))
    assert traced(torch.ones(4, device=GPU)).device == GPU


def profiler():
    kinds = torch.profiler.ProfilerActivity
    with torch.profiler.profile(activities=[kinds.CPU, kinds.CUDA]) as profile:
        torch.ones(1, device=GPU).sin()
    assert "aten::sin" in profile.key_averages().table(sort_by="cuda_time_total")


def collectives():
    x = torch.ones(1, device=GPU)
    dist.all_reduce(x)
    parts = [torch.empty_like(x) for _ in range(2)]
    dist.all_gather(parts, x)
    names = [None, None]
    dist.all_gather_object(names, LOCAL)
    dist.barrier(device_ids=[LOCAL])
    assert (parts[1].item(), parts[1].device, names) == (2, GPU, [0, 1])
    assert dist.new_subgroups()[0].size() == dist.new_group([0, 1], device_id=GPU).size() == 2


def nccl_options():
    options = dist.ProcessGroupNCCL.Options(is_high_priority_stream=True)
    options.config.max_ctas = 4
    assert dist.new_group(pg_options=options).size() == 2


def data_parallel():
    model = DistributedDataParallel(_network().to(LOCAL), device_ids=[LOCAL], output_device=LOCAL)
    assert (model.device, model.device_ids) == (GPU, [LOCAL])
    model.register_comm_hook(None, bf16_compress_hook)
    assert model(torch.ones(4)).device == GPU
    _step(model, ZeroRedundancyOptimizer(model.parameters(), torch.optim.Adam))


def synchronised_batch_norm():
    whole = torch.randn(6, 3, 2, generator=torch.Generator().manual_seed(0), requires_grad=True)
    weights, plain = torch.arange(36.0).view(6, 3, 2) ** 2, nn.BatchNorm1d(3)
    shared = nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(plain)).cuda()
    own = slice(0, 2) if LOCAL else slice(2, 6)
    part = whole[own].detach().cuda().requires_grad_()
    model = DistributedDataParallel(shared, device_ids=[LOCAL])
    got, expected = model(part), plain(whole)
    (got * weights[own].cuda()).sum().backward()
    (expected * weights).sum().backward()
    for ours, theirs in (
        (got, expected[own]),
        (part.grad, whole.grad[own]),
        (shared.running_var, plain.running_var),
        (shared.weight.grad * 2, plain.weight.grad),
    ):
        torch.testing.assert_close(ours.cpu(), theirs, rtol=1e-4, atol=1e-3)


def sharded_models():
    with torch.device("meta"):
        model = _network()
    fully_shard(model, mp_policy=MixedPrecisionPolicy(param_dtype=torch.bfloat16))
    model.to_empty(device=GPU)
    for parameter in model.parameters():
        nn.init.normal_(parameter)
    _step(model)
    assert model[0].weight.to_local().shape == (4, 4)
    assert model[0].weight.device == model[0].weight.full_tensor().device == GPU


def sharded_models_under_autocast():
    for dtype in (torch.half, torch.bfloat16):
        model = nn.Sequential(nn.Embedding(2, 4), nn.LayerNorm(4), nn.LayerNorm(4), nn.LSTM(4, 4))
        fully_shard(model, mp_policy=MixedPrecisionPolicy(param_dtype=dtype))
        with torch.autocast("cuda", torch.half):
            output, _ = model(torch.ones(2, 1, dtype=torch.long, device=GPU))
        output.sum().backward()
        assert output.dtype == torch.half


def flat_sharded_models():
    for options in ({"sync_module_states": True}, {"cpu_offload": CPUOffload(True)}):
        model = FullyShardedDataParallel(_network(), device_id=LOCAL, **options)
        _step(model)
        with model.summon_full_params(model, writeback=False, offload_to_cpu=True):
            assert model.module[0].weight.isfinite().shape == (8, 4)


def meshes():
    mesh = init_device_mesh("cuda", (1, 2), mesh_dim_names=("dp", "tp"))
    assert distribute_tensor(torch.arange(2), mesh["tp"], [Shard(0)]).to_local().item() == LOCAL
    assert randn(4, device_mesh=mesh["tp"], placements=[Shard(0)]).to_local().shape == (2,)
    plan = {"0": ColwiseParallel(), "2": RowwiseParallel()}
    model, x = parallelize_module(_network().cuda(), mesh["tp"], plan), torch.ones(4, device=GPU)
    torch.testing.assert_close(model(x).cpu(), _network()(x.cpu()))


def what_cannot_be_simulated_says_so():
    with pytest.raises(NotImplementedError, match="CUDA graph"):
        torch.cuda.CUDAGraph()


def _main():
    warnings.simplefilter("ignore")
    torch.cuda.set_device(LOCAL)
    dist.init_process_group(device_id=GPU)
    outcomes = {}
    for name, value in list(globals().items()):
        if getattr(value, "__module__", None) == __name__ and not name.startswith("_"):
            try:
                outcomes[name] = value()
            except Exception:
                outcomes[name] = traceback.format_exc()
    Path(f"{LOCAL}.json").write_text(json.dumps(outcomes))


if __name__ == "__main__":
    _main()
