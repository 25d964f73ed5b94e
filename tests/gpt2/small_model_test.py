"""examples/gpt2.py, on a model in a folder."""

import pytest

from tests.gpt2 import small_model
from tests.gpt2.comparison import ANSWERS, check_against_pytorch, gpt2, run

SMALL = ANSWERS["small"]


def test_logits_and_tokens_are_those_of_pytorch(tmp_path):
    check_against_pytorch(small_model.write(tmp_path), SMALL, 1e-4)


def test_the_command_prints_the_text(tmp_path):
    folder = small_model.write(tmp_path)
    done = run(SMALL["prompt"], "--model", folder, "--tokens", "8", "--temperature", "0")
    words = [small_model.WORDS[i] for i in SMALL["prompt_tokens"] + SMALL["continuation"]]
    assert (done.stdout.split(), done.stderr.split()[1:]) == (words, ["tokens/s"])


def test_sampling_follows_its_seed_and_stops_at_either_end(tmp_path):
    model, prompt = gpt2.load(small_model.write(tmp_path, eos_token_id=-1)), SMALL["prompt_tokens"]
    first, again, other = (list(gpt2.generate(model, prompt, 99, 2.0, seed=x)) for x in (0, 0, 1))
    assert first == again != other
    assert len(prompt + first) == small_model.POSITIONS + 1
    ending = model._replace(config=model.config._replace(eos_token_id=first[3]))
    assert list(gpt2.generate(ending, prompt, 99, 2.0)) == first[: first.index(first[3])]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model_type": "llama"}, "model_type is 'llama'"),
        ({"activation_function": "relu"}, "activation_function is 'relu'"),
        ({"n_layer": 1}, r"should be \(1, 16, 24\), but are \(2, 16, 24\)"),
        ({"n_head": "3"}, "n_head is '3', which is not a whole number"),
        ({"layer_norm_epsilon": float("nan")}, "epsilon is nan, which is not a finite number"),
        ({"n_positions": 17}, r"should be \(2, 17, 24\)"),
    ],
)
def test_another_kind_of_model_is_refused(tmp_path, settings, message):
    with pytest.raises(ValueError, match=message):
        gpt2.load(small_model.write(tmp_path, **settings))


def test_a_config_with_a_byte_order_mark(tmp_path):
    wanted, file = gpt2.load(small_model.write(tmp_path)).config, tmp_path / "config.json"
    file.write_text(file.read_text(), encoding="utf-8-sig")
    assert gpt2.load(str(tmp_path)).config == wanted


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json", None])
def test_a_truncated_or_missing_file(tmp_path, name):
    if name is not None:
        small_model.write(tmp_path)
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-20])
    done = run("--model", str(tmp_path))
    assert done.returncode == 1 and done.stderr.startswith(f"Cannot load {tmp_path}.")
