"""A budget holds across runs only with a ledger on disk, and no report claims more."""

import pytest


@pytest.mark.parametrize(("exchange", "spender"), [("sketch", "ann"), ("ppat", "bo")])
def test_an_owner_that_would_spend_is_refused_without_one(owner, federation, exchange, spender):
    owners = owner("ann", epsilon=3, ledger=None), owner("bo", sends=False, ledger=None)
    with pytest.raises(ValueError, match=f"{spender} would spend ε.*ledger=False"):
        federation(owners, exchange).run()
    assert [each.ledger.charges() for each in owners] == [[], []]


def test_two_runs_with_a_ledger_spend_the_budget_once(owner, federation, tmp_path):
    for _ in range(2):
        ann = owner("ann", epsilon=3, ledger=tmp_path / "ann.sqlite")
        report = federation([ann, owner("bo", sends=False, ledger=None)], "sketch").run()
    privacy = report.to_dict()["owners"]["ann"]["privacy"]
    assert (ann.ledger.spent, privacy["epsilon"], privacy["covers_all_runs"]) == (3, 3, True)
    assert "this run alone" not in report.verdict + report.for_owner("ann").verdict


def test_opting_out_voids_the_claim_across_runs(owner, federation, tmp_path):
    owners = owner("ann", epsilon=3, ledger=False), owner("bo", sends=False)
    report = federation(owners, "sketch").run()
    privacy = report.to_dict()["owners"]["ann"]["privacy"]
    assert (privacy["covers_all_runs"], privacy["remaining"]) == (False, None)
    for words in (report.verdict, privacy["headline"], privacy["budget_in_words"]):
        assert "nothing holds across runs" in words
    report.save(tmp_path)
    assert "in all runs so far" not in (tmp_path / "privacy.html").read_text()


def test_true_is_no_ledger(owner):
    with pytest.raises(ValueError, match="ledger must be a path or False"):
        owner("ann", ledger=True)
