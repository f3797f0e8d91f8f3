"""A second device, whose tensors wrap the CPU's and refuse to mix with them, as a GPU's do.

It changes torch for good, so it runs in a process of its own. That also shows that the package
works where ``lightning`` is not installed.
"""

import sys
from pathlib import Path

import torch
from torch.utils import backend_registration
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
# As with CUDA, these take indices or a source from the CPU.
MAY_MIX = {aten.copy_, aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


class OnDevice(torch.Tensor):
    operations = 0
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, inner):
        layout = {"strides": inner.stride(), "storage_offset": inner.storage_offset()}
        outer = cls._make_wrapper_subclass(
            cls, inner.shape, dtype=inner.dtype, device="sim:0", **layout
        )
        outer.inner = inner
        return outer

    def tolist(self):
        return self.inner.tolist()

    def __repr__(self):
        return f"OnDevice({self.inner})"

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        cls.operations += 1
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        may_mix = func.overloadpacket in MAY_MIX and (
            isinstance(args[0], cls) or func.overloadpacket is aten.copy_
        )
        if not may_mix and any(x.dim() and not isinstance(x, cls) for x in tensors):
            raise RuntimeError(f"{func} got tensors on two devices")
        plain, options = tree_map_only(cls, lambda x: x.inner, (args, dict(kwargs or {})))
        target = options.get("device")
        out = func(*plain, **(options | {"device": torch.device("cpu")} if target else options))
        if func._schema.is_mutable and func.overloadpacket.__name__.endswith("_"):
            return args[0] if out is not None else None
        if target is not None and target.type == "cpu":
            return out
        with torch.inference_mode(func.is_view and args[0].is_inference()):
            return tree_map_only(torch.Tensor, cls, out)


class Backend(backend_registration._DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.bfloat16]


def register():
    backend_registration._setup_privateuseone_for_python_backend("sim", Backend())
    torch.autograd.set_multithreading_enabled(False)
    library = torch.library.Library("aten", "IMPL")

    def factory(func):
        return lambda *args, **options: OnDevice(func(*args, **options | {"device": "cpu"}))

    for func in (aten.empty.memory_format, aten.empty_strided.default):
        library.impl(func, factory(func), "PrivateUse1")
    for func in (aten.arange.default, aten.arange.start, aten.arange.start_step, aten.eye.default):
        library.impl(func, factory(func), "PrivateUse1")
    library.impl(aten._copy_from.default, lambda a, b, _=False: b.inner.copy_(a), "PrivateUse1")

    # A lazy parameter cannot become a wrapper in place, so it waits on the CPU and is then swapped.
    apply, lazy = torch.nn.Module._apply, torch.nn.UninitializedParameter
    torch.nn.Module._apply = lambda self, fn, recurse=True: apply(
        self, lambda x: x if isinstance(x, lazy) else fn(x), recurse
    )
    lazy.materialize = lambda self, shape: torch.utils.swap_tensors(
        self, torch.nn.Parameter(torch.empty(shape, device="sim:0"))
    )
    return library


def main(folder):
    sys.modules["lightning"] = None
    library = register()
    torch.set_num_threads(1)

    from tests.lightning.jobs import DATA, JOBS
    from torch_geometric_fair.cli.main import main as run
    from torch_geometric_fair.lightning.core.fitter import Fitter

    for name, make in JOBS.items():
        (module, data), before = make(), OnDevice.operations
        Fitter(device="sim:0").fit(module, data, 1, "", limit_train_batches=2)
        assert OnDevice.operations > before + 50, name
        assert all(each.is_cpu and each.isfinite().all() for each in module.parameters()), name

    edges, nodes, triples = (folder / name for name in ("edges.csv", "nodes.csv", "triples.tsv"))
    edges.write_text("".join(f"{a},{b}\n" for a, b in DATA.edge_index.T.tolist()))
    rows = (f"{i},{i % 2},{DATA.x[i, 1]:.2f},{int(DATA.y[i] == 0)}\n" for i in range(131))
    nodes.write_text("id,sex,grade,hired\n" + "".join(rows))
    triples.write_text(
        "".join(f"p{i}\tr{i % 2}\tt{i % 7}\np{i}\tsex\ts{i % 2}\n" for i in range(40))
    )
    people, small = ["--nodes", nodes, "--sensitive", "sex"], ["--dim", 4, "--epochs", 1]
    for command in (
        ["embed", edges, *people, *small, "--walks-per-node", 1, "--debias", "nonlinear"],
        ["recommend", edges, *people, *small, "--regularization", 1],
        ["classify", edges, *people, "--label", "hired", "--epochs", 10],
        ["kge", triples, "--sensitive", "sex", "--model", "rotate", *small],
    ):
        before = OnDevice.operations
        assert (
            run([*map(str, command), "--device", "sim:0", "--out", str(folder / command[0])]) == 0
        )
        assert OnDevice.operations > before + 50, command
    del library


if __name__ == "__main__":
    main(Path(sys.argv[1]))
