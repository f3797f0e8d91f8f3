"""Three organisations federate on loopback, each as a process with a folder of its own."""

import random
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from itertools import combinations
from pathlib import Path

OUT = Path("out/federation")
NAMES = ("agency", "registry", "union")
COMMAND = [sys.executable, "-m", "torch_geometric_fair"]


def free_ports() -> dict[str, int]:
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in NAMES]
        return {name: each.getsockname()[1] for name, each in zip(NAMES, servers, strict=True)}


def config(name: str, ports: dict[str, int]) -> str:
    lines = ['exchange = "sketch"', "", "[owner]", f'name = "{name}"', f'train = "{name}.tsv"']
    lines += ["dim = 32", "epsilon = 3.0", f"port = {ports[name]}"]
    lines += [f'key = "{name}.key"', f'certificate = "{name}.crt"']
    for peer in NAMES:
        if peer != name:
            lines += ["", "[[peers]]", f'name = "{peer}"', f'certificate = "{peer}.crt"']
            lines += [f'address = "127.0.0.1:{ports[peer]}"']
    for first, second in combinations(NAMES, 2):
        lines += ["", "[[alignments]]", f'owners = ["{first}", "{second}"]']
        lines += ['entities = "entities.tsv"', 'relations = "relations.tsv"']
    return "\n".join(lines) + "\n"


def facts() -> list[tuple[str, str, str]]:
    """About made-up people, who mostly work and shop in their own town."""
    draw, found = random.Random(0), []
    for number in range(600):
        person, town = f"person{number}", draw.randrange(20)
        found.append((person, "lives_in", f"town{town}"))
        for relation, kind in (("works_at", "firm"), ("shops_at", "shop"), ("member_of", "club")):
            found.append((person, relation, f"{kind}{5 * town + draw.randrange(5)}"))
    return found


def set_up() -> None:
    """Each gets its own triples and key, the agreed lists of ids, and its peers' certificates."""
    ports = free_ports()
    triples, draw = facts(), random.Random(1)
    names = {
        "entities.tsv": sorted({name for head, _, tail in triples for name in (head, tail)}),
        "relations.tsv": sorted({relation for _, relation, _ in triples}),
    }
    for name in NAMES:
        if not (OUT / name / f"{name}.key").exists():
            subprocess.run([*COMMAND, "keygen", name, "--out", OUT / name], check=True)
        own = ["\t".join(each) + "\n" for each in triples if draw.random() < 0.65]
        (OUT / name / f"{name}.tsv").write_text("".join(own))
        for file, ids in names.items():
            (OUT / name / file).write_text("".join(f"{each}\t{each}\n" for each in ids))
        (OUT / name / "peer.toml").write_text(config(name, ports))
    for pair in combinations(NAMES, 2):
        for giver, taker in (pair, pair[::-1]):
            shutil.copy(OUT / giver / f"{giver}.crt", OUT / taker)


def main() -> int:
    set_up()
    peers = []
    for name in NAMES:
        options = ["--new-run", "--threads", "1", "--out", OUT / name]
        command = [*COMMAND, "peer", OUT / name / "peer.toml", *options]
        with (OUT / name / "peer.log").open("w") as log:
            peers.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True))
    print(f"Three peers are running; each writes to {OUT}/NAME/peer.log.", flush=True)
    for peer in peers:
        print(peer.communicate()[0])
    return any(peer.returncode for peer in peers)


if __name__ == "__main__":
    sys.exit(main())
