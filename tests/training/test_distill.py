"""Export, a few real LoRA steps, and the student as a summariser."""

import json
import re
from importlib.util import find_spec

import pytest

from ctxfold.cli import main
from ctxfold.errors import CtxfoldError
from ctxfold.summaries import Exchange, from_spec
from ctxfold.summaries.prompts import summarise
from ctxfold.training import pairs
from ctxfold.training.trials import Trial
from tests.support.fake_provider import FakeProvider, Reply
from tests.support.needs import missing
from tests.support.summarizers import TASK, Run, chat, faithful, output


def ctxfold(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


@pytest.fixture
def exported(tmp_path):
    runs = tmp_path / "runs.jsonl"
    runs.write_text("\n".join(json.dumps({"messages": chat(16, f"batch_{name}")}) for name in "vwxyz"))
    with FakeProvider(lambda asked: Reply(faithful(asked.last))) as fake:
        flags = f"--budget 2000 --summarizer openai:teacher --summarizer-url {fake.url} --summarizer-window 1000"
        assert ctxfold("distill", "export", runs, "--out", tmp_path / "pairs", *flags.split()) == 0
    return tmp_path / "pairs"


@pytest.fixture
def tiny_model(tmp_path):
    """A real architecture with random weights, small enough to train in seconds."""
    if not all(map(find_spec, ("torch", "transformers", "peft", "accelerate"))):
        missing('Training needs the train extra: pip install ".[train]"')
    import torch
    import transformers
    from tokenizers import ByteLevelBPETokenizer

    torch.set_num_threads(1)
    vocabulary = ByteLevelBPETokenizer()
    vocabulary.train_from_iterator([summarise("", TASK, "", output("batch"), 9)] * 2, 900, special_tokens=["<end>"])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=vocabulary._tokenizer, eos_token="<end>")
    tokenizer.chat_template = "{% for turn in messages %}{{ turn.content }}<end>{% endfor %}"
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), eos_token_id=0, initializer_range=0.2, **sizes)
    transformers.set_seed(0)
    transformers.LlamaForCausalLM(config).save_pretrained(tmp_path / "base")
    tokenizer.save_pretrained(tmp_path / "base")
    return tmp_path / "base"


def test_no_task_is_on_both_sides_of_the_export(exported):
    sides = [pairs.read(exported / name) for name in ("train.jsonl", "held_out.jsonl")]
    training, held_out = ({re.search(r"batch_(\w)", pair.prompt)[1] for pair in side} for side in sides)
    assert (len(training), len(held_out)) == (4, 1) and not training & held_out
    assert all(pair.reply == faithful(pair.prompt) for pair in sides[0])


def test_only_clean_replies_of_successful_runs_are_taught():
    exchanges = [
        Exchange("history", "a", "sound"),
        Exchange("history", "b", "bad", "rejected"),
        Exchange("history", "c", "invents consent", dropped=1),
    ]
    trials = [Trial(1, "", [], exchanges), Trial(0, "", [], [Exchange("history", "d", "misled the agent")])]
    assert pairs.pairs_of(trials, min_score=1) == [("a", "sound")]


def test_models_are_set_beside_the_teacher(exported, capsys):
    models = {"apt": faithful, "vague": lambda prompt: "Goal: repair\nDone: some checks", "poor": lambda prompt: "Hi!"}
    with FakeProvider(lambda asked: Reply(models[asked.body["model"]](asked.last))) as fake:
        assert ctxfold("distill", "compare", exported, *(f"openai:{name}" for name in models), "--url", fake.url) == 0
    rows = re.findall(r"(\d+)% +(\d+)%", capsys.readouterr().out)
    assert rows == [("100", "100"), ("100", "100"), ("100", "0"), ("0", "0")]


def test_a_file_of_other_conversations_is_refused(tmp_path):
    (path := tmp_path / "train.jsonl").write_text(json.dumps({"messages": chat(1)}))
    with pytest.raises(CtxfoldError, match="one user message"):
        pairs.read(path)


def test_training_lowers_the_held_out_loss_and_the_student_loads_as_a_summariser(exported, tiny_model, capsys):
    student = exported.parent / "student"
    command = ["distill", "train", exported, "--base", tiny_model, "--out", student, "--learning-rate", 0.01]
    assert ctxfold(*command) == 0
    before, after = map(float, re.search(r"loss: (\S+) before, (\S+) after", capsys.readouterr().out).groups())
    assert after < before * 0.9
    assert ctxfold(*command) == 1 and "not an empty folder" in capsys.readouterr().err
    report = Run().checks(*"abc").fold(from_spec(str(student), params={"max_tokens": 8})).report
    assert report.outcome == "rejected" and report.output_tokens > 0
