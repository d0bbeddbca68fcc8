"""The example shop's agents, on its real server."""

import runpy

import pytest

import nextstate
from nextstate.agents.episode import AgentView
from nextstate.api.agents import open_host
from tests.agents.till import EXAMPLES, SHOP

pytestmark = pytest.mark.slow


def test_the_agents_differ_in_skill():
    agents = runpy.run_path(str(EXAMPLES / "shop/agents.py"))
    lost = {"careful": [], "hasty": [], "reckless": []}
    with open_host("oracle", **SHOP) as host:
        for name, variants in lost.items():
            for variant in range(12):
                with host.open(variant) as episode:
                    agents[name](AgentView(episode))
                    if not host.won(variant, episode.at):
                        variants.append(variant)
    assert lost == {"careful": [], "hasty": [3, 5, 10], "reckless": [1, 3, 5, 6, 9, 10, 11]}


def test_a_refused_call_changes_nothing():
    with nextstate.open_episode("oracle", **SHOP) as episode:
        before = episode.state
        order = {"customer_id": 2, "sku": "lamp", "quantity": 1}
        assert episode.call("place_order", order) == "Error: not enough credit"
        assert episode.call("get_order", {"order_id": "1"}).startswith("Error: order_id must be")
        assert episode.state == before


def test_an_agent_cannot_dump_the_database():
    with nextstate.open_episode("oracle", **SHOP) as episode:
        assert len(episode.tools) == 8
        assert episode.call("dump_database") == "Error: unknown tool 'dump_database'."
