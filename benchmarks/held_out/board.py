"""Connect Four: OpenSpiel 2.0.2 (Apache-2.0), `connect_four`.

The state is the library's own JSON, and an action is a column's number. Both sides make random
legal moves, and the reward is the first player's.
"""

import json

import pyspiel


def episode(draw):
    game = pyspiel.load_game("connect_four").new_initial_state()
    while not game.is_terminal():
        state = json.loads(game.to_json())
        action = draw.choice(game.legal_actions())
        game.apply_action(action)
        yield {
            "state": state,
            "action": action,
            "next_state": json.loads(game.to_json()),
            "reward": int(game.returns()[0]),
            "done": game.is_terminal(),
        }
