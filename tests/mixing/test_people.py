import torch

from torch_geometric_fair.mixing.people import among_entities

BORN_IN, WON, NOMINATED, ON_LABEL, WROTE = range(5)
CITY, AWARD, LABEL, BOOK = range(100, 104)


def test_a_band_is_no_person_though_it_wins_awards_and_an_unusual_author_is_one():
    people, bands, authors = range(80), range(80, 90), range(90, 95)
    triples = [(each, BORN_IN, CITY) for each in [*people, *authors]]
    triples += [(each, WON, AWARD) for each in [*people[:40], *bands, *authors]]
    triples += [(each, NOMINATED, AWARD) for each in [*people[:30], *bands, *authors, 95]]
    triples += [(each, ON_LABEL, LABEL) for each in bands]
    triples += [(each, WROTE, BOOK) for each in authors]
    found = among_entities(torch.tensor(triples), torch.arange(104) < 75)
    assert found.nonzero()[:, 0].tolist() == [*people, *authors, 95]
