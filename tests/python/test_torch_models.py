"""Unmodified models from Transformers and PyTorch Geometric, in fixed_order."""

import copy
import importlib
import runpy
from pathlib import Path

import pytest
from places import Place, needs

torch = needs("torch")
wt = importlib.import_module("warpfold.torch")
transformers = needs("transformers")
geometric = needs("torch_geometric")
EXAMPLES = Path(__file__).parents[2] / "examples"
language = runpy.run_path(EXAMPLES / "language_model.py")
graphs = runpy.run_path(EXAMPLES / "graph_network.py")


@pytest.fixture(params=["torch", "torch_cuda"])
def device(request):
    threads = torch.get_num_threads()
    yield "cuda" if Place(request.param).on_gpu else "cpu"
    torch.set_num_threads(threads)


def language_model(name, device, attention="sdpa"):
    torch.manual_seed(1)
    if name == "llama":
        config = transformers.LlamaConfig(
            vocab_size=997,
            hidden_size=78,
            intermediate_size=211,
            num_hidden_layers=2,
            num_attention_heads=3,
            num_key_value_heads=1,
            initializer_range=0.2,
        )
    elif name == "mixtral":
        sizes = {"hidden_size": 48, "intermediate_size": 72, "num_attention_heads": 3, "num_key_value_heads": 1}
        config = transformers.MixtralConfig(vocab_size=997, num_hidden_layers=2, num_local_experts=5, **sizes)
    else:
        config = transformers.GPT2Config(
            vocab_size=997, n_embd=63, n_head=3, n_layer=2, n_positions=80, bos_token_id=0, eos_token_id=0
        )
    return transformers.AutoModelForCausalLM.from_config(config, attn_implementation=attention).to(device).eval()


@pytest.mark.parametrize("name", ["llama", "gpt2", "mixtral"])
@pytest.mark.parametrize(
    ("attention", "dtype", "threads"), [("sdpa", "float32", 5), ("eager", "float32", 7), ("sdpa", "bfloat16", 5)]
)
def test_a_prompt_has_the_same_log_probabilities_however_it_runs(device, name, attention, dtype, threads):
    model = language_model(name, device, attention).to(getattr(torch, dtype))
    prompt = torch.randint(997, (19,), device=device)
    with torch.no_grad():
        stock = language["in_a_batch"](model, prompt, 1, 19)
    torch.set_num_threads(1)
    with wt.fixed_order(), torch.inference_mode():
        alone = language["in_a_batch"](model, prompt, 1, 19)
    torch.testing.assert_close(alone, stock, rtol=0, atol=1e-4 if dtype == "float32" else 0.25)

    torch.set_num_threads(threads)
    with wt.fixed_order():
        assert language["changed_shares"](model, prompt) == {"in a batch": 0, "padded": 0, "decoded": 0}
        assert torch.equal(language["in_a_batch"](model, prompt, 9, 37), alone)


def trained(model, tokens, autocast):
    torch.manual_seed(2)
    model = copy.deepcopy(model).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3, foreach=True)
    for _ in range(2):
        optimizer.zero_grad()
        with torch.autocast(tokens.device.type, torch.bfloat16, enabled=autocast):
            loss = model(tokens, labels=tokens).loss
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimizer.step()
    return loss.detach(), norm, torch.nn.utils.parameters_to_vector(model.parameters())


@pytest.mark.parametrize("name", ["llama", "gpt2"])
@pytest.mark.parametrize("autocast", [False, True])
def test_a_language_model_trains_to_the_same_weights_at_any_thread_count(device, name, autocast):
    model, tokens = language_model(name, device), torch.randint(997, (7, 45), device=device)
    stock, runs = trained(model, tokens, autocast), []
    for threads in (1, 5, 7):
        torch.set_num_threads(threads)
        with wt.fixed_order():
            runs.append(trained(model, tokens, autocast))
    torch.testing.assert_close(runs[1:], runs[:1] * 2, rtol=0, atol=0)
    torch.testing.assert_close(runs[0][:2], stock[:2], rtol=0.05, atol=0)


@pytest.mark.parametrize("name", ["llama", "gpt2", "mixtral"])
def test_a_language_models_gradients_are_close_to_pytorchs(device, name):
    model, tokens = language_model(name, device), torch.randint(997, (3, 21), device=device)
    stock = torch.autograd.grad(model(tokens, labels=tokens).loss, list(model.parameters()))
    model.train(name != "gpt2").gradient_checkpointing_enable({"use_reentrant": False})  # GPT-2 has dropout.
    with wt.fixed_order():
        fixed = torch.autograd.grad(model(tokens, labels=tokens, use_cache=False).loss, list(model.parameters()))
    torch.testing.assert_close(fixed, stock, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("name", ["GCN", "GraphSAGE", "GAT"])
def test_a_graph_network_trains_to_the_same_weights_at_any_thread_count(device, name):
    network = getattr(geometric.nn, name)
    with wt.fixed_order():
        runs = [graphs["train"](network, device, threads) for threads in (1, 5, 7)]
    assert runs[1:] == runs[:1] * 2
    assert runs[0][1] == pytest.approx(graphs["train"](network, device, 2)[1], abs=0.02)
    assert runs[0][1] > 0.7
