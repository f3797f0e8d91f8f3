"""Writes ``data/`` with the release's code. What it wrote is kept, and is not written again.

git worktree add ../release 236b5a3
git worktree add ../first-ledger c2fa5d7    # the last commit with ledger format 1
python -m tests.release.write_data ../release ../first-ledger
"""

# ruff: noqa: E402  (the release must be on the path before it is imported)
import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

RELEASE, FIRST_LEDGER = (Path(argument).resolve() for argument in sys.argv[1:])
sys.path.insert(0, str(RELEASE))

import numpy as np
import torch
from torch_geometric.nn import kge as pyg

import torch_geometric_fair
from tests.release import DATA, commands, examples, peers
from tests.release.examples import ENTITIES, GROUP, RELATIONS, X, ask
from torch_geometric_fair import nn
from torch_geometric_fair.nn import kge
from torch_geometric_fair.privacy import Ledger

SPEND = """
from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.federated import Alignment, Federation, Owner
from torch_geometric_fair.privacy import Ledger
import sys

graphs = {name: KnowledgeGraph.from_files(f"{name}.tsv").split() for name in ("ann", "bo")}
for exchange in ("sketch", "procrustes"):
    ann = Owner("ann", graphs["ann"], dim=4, epochs=2, epsilon=8, ledger=sys.argv[1])
    bo = Owner("bo", graphs["bo"], dim=4, epochs=2, sends=False)
    alignment = Alignment("ann", "bo", "entities.tsv", "relations.tsv")
    Federation([ann, bo], [alignment], exchange, allow_unprotected=True, max_rounds=1).run()
Ledger(sys.argv[1], owner="ann").charge_votes(0.05, 20, "bo")
"""


def place(name):
    (DATA / name).parent.mkdir(parents=True, exist_ok=True)
    return DATA / name


def save(name, entries):
    """An entry a line, so that the file can be searched."""
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    place(f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def python(checkout, *arguments):
    environment = {**os.environ, "PYTHONPATH": str(checkout)}
    return subprocess.Popen([sys.executable, *map(str, arguments)], env=environment)


def write_reports():
    found = {name: commands.run(name) for name in commands.RUNS}
    found["peer"] = write_peer()
    keys = {name: sorted(commands.key_paths(report)) for name, (_, report) in found.items()}
    save("reports", {name: {"files": found[name][0], "keys": keys[name]} for name in found})


def write_peer():
    """ann's state after a whole run, and in a second run before she has met bo."""
    peers.make_keys()
    shutil.copy(next(RELEASE.rglob("schema.binpb")), place("peer/schema.binpb"))
    messages, answers = {}, {}

    def run(*lines):
        command = "-m", "torch_geometric_fair", "peer"
        for each in [python(RELEASE, *command, *line.split()) for line in lines]:
            assert each.wait() == 0

    def keep(name):
        ignored = shutil.ignore_patterns("*.lock")
        shutil.copytree("ann-state", place(f"peer/{name}"), ignore=ignored)
        answers[name] = {"status": peers.status(), "log": peers.status("--log")}

    def relay(caller, port):
        def respond(request):
            reply = peers.call_as(caller, port, request)
            frames = {"request": [f.hex() for f in request], "reply": [f.hex() for f in reply]}
            messages[f"{caller} {peers.kind_of(request)}"] = frames
            return reply

        return peers.serving_as(peers.OTHER[caller], respond)

    with peers.reserved_port() as ann, peers.reserved_port() as bo:
        peers.write_config("ann", ann, bo)
        peers.write_config("bo", bo, ann)
        run("ann.toml --out ann", "bo.toml")
        keep("finished")
        answers["finished"]["result"] = commands.results("ann")[1]["owners"]["ann"]["federated"]
        peers.write_config("ann", ann, bo, deadline=10)
        run("ann.toml --new-run")
        keep("waiting")
        with relay("ann", bo) as to_bo, relay("bo", ann) as to_ann:
            peers.write_config("ann", ann, to_bo)
            peers.write_config("bo", bo, to_ann)
            run("ann.toml --out ann", "bo.toml --new-run")
    files, report = commands.results("ann")
    assert [each["kept"] for each in report["timeline"]] == [True]
    answers["waiting"]["result"] = report["owners"]["ann"]["federated"]
    save("peer/answers", answers)
    save("peer/messages", messages)
    return files, report


def write_ledgers():
    answers = {}
    for name, checkout in (("format-1", FIRST_LEDGER), ("format-2", RELEASE)):
        path = place(f"ledgers/{name}.sqlite")
        assert python(checkout, "-c", SPEND, path).wait() == 0
        ledger = Ledger(shutil.copy(path, f"{name}.sqlite"), epsilon=11, owner="ann")
        answers[name] = {
            "charges": ledger.charges(),
            "spent_on_noise": ledger.spent_on_noise,
            "affordable_votes": ledger.affordable_votes(0.05, 1000),
        }
    save("ledgers/answers", answers)


def write_models():
    answers, whole, progress = {}, {}, {}
    for name, training in examples.TRAININGS.items():
        module, trainer = training.build(), examples.trainer(max_epochs=1, limit_train_batches=3)
        trainer.fit(module, training.data())
        trainer.save_checkpoint(place(f"lightning/{name}.ckpt"))
        answers[f"lightning/{name}.ckpt"] = ask(module.eval())
        progress[name] = {"global_step": trainer.global_step, "hparams": dict(module.hparams)}
        whole[name] = module
    save("lightning/progress", progress)

    ppat = whole.pop("PPATModule")  # its host's ledger holds a lock, which cannot be pickled
    shared = {
        "MONETProjection": examples.wrapped_gcn().calibrate([examples.graph()]).eval(),
        "LinearEraser": nn.LinearEraser().fit(X, GROUP),
        "GloVe": whole["GloVeModule"].model,
        "SkipGram": whole["SkipGramModule"].model,
        "FANFilter": whole["FANModule"].filter,
        "TransH": whole["KGEModule"].model,
    }
    for name, model in shared.items():
        torch.save(model.state_dict(), place(f"state_dicts/{name}.pt"))
        answers[f"state_dicts/{name}.pt"] = ask(model)

    named = {
        "TransE": kge.TransE(60, 3, 4, p_norm=2.0, normalize=True),
        "TransH": shared["TransH"],
        "TransR": kge.TransR(60, 3, 4, relation_channels=3),
        "TransD": kge.TransD(60, 3, 4),
    }
    whole |= {**shared, **named, "PPATClient": ppat.client}
    for name, mask in (("filtered", None), ("partly-filtered", GROUP > 0)):
        whole[name] = named[name] = kge.TransE(60, 3, 4)
        named[name].node_emb = shared["FANFilter"].after(named[name].node_emb, mask)
    for kind in (pyg.TransE, pyg.DistMult, pyg.ComplEx, pyg.RotatE):
        named[f"pyg-{kind.__name__}"] = kind(60, 3, 4)
    for name, model in named.items():
        kge.NamedModel(model, ENTITIES, RELATIONS).save(place(f"models/{name}.safetensors"))
    shutil.copy("kge/model.safetensors", place("models/command.safetensors"))
    shutil.copy("sketch/ann/model.safetensors", place("models/sketched.safetensors"))
    tails = {}
    for path in sorted(DATA.glob("models/*.safetensors")):
        model = kge.NamedModel.load(path)
        answers[f"models/{path.name}"] = ask(named.get(path.stem, model))
        tails[path.name] = {
            "class": type(model.model).__name__,
            "entities": model.entities,
            "relations": model.relations,
            "tails": model.top_tails(model.entities[0], model.relations[0], 3),
        }
    save("models/names", tails)

    whole["NamedModel"] = kge.NamedModel.load(DATA / "models/sketched.safetensors")
    whole["SketchedModel"] = whole["NamedModel"].model
    assert isinstance(whole["SketchedModel"], kge.SketchedModel)
    whole["uncalibrated"] = examples.wrapped_gcn()
    for name, model in whole.items():
        torch.save(model, place(f"whole/{name}.pt"))
        answers[f"whole/{name}.pt"] = ask(model)

    for name, folder in (("fan", "filter"), ("leace", "leace")):
        path = shutil.copy(f"{folder}/filter.safetensors", place(f"filters/{name}.safetensors"))
        answers[f"filters/{name}.safetensors"] = ask(nn.FANFilter.load(path))
    np.savez_compressed(place("answers.npz"), **{k: v.numpy() for k, v in answers.items()})


def main():
    assert Path(torch_geometric_fair.__file__).is_relative_to(RELEASE)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    shutil.rmtree(DATA, ignore_errors=True)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        commands.write_inputs()
        write_reports()
        write_ledgers()
        write_models()


main()
