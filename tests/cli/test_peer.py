import stat

from torch_geometric_fair.cli.main import main
from torch_geometric_fair.io.storage.credentials import read_credentials
from torch_geometric_fair.utils import extras


def test_keygen_makes_a_private_key_and_overwrites_nothing(tmp_path, capsys):
    assert main(["keygen", "clínica", "--out", str(tmp_path)]) == 0
    key, certificate = tmp_path / "clínica.key", tmp_path / "clínica.crt"
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    before = read_credentials("clínica", key, certificate)
    assert main(["keygen", "clínica", "--out", str(tmp_path)]) == 2
    assert main(["keygen", "../up", "--out", str(tmp_path)]) == 2
    assert read_credentials("clínica", key, certificate) == before
    assert "PRIVATE" not in capsys.readouterr().out + repr(before)


def test_the_missing_extra_is_named(monkeypatch, capsys, write):
    config = str(write("a.toml", "[owner]"))
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    for command in (["keygen", "ann"], ["peer", config], ["status", config]):
        assert main(command) == 2
        assert ".[federated]" in capsys.readouterr().err
