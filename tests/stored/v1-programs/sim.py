def step(state, action):
    return {'n': state['n'] + {'up': 1, 'down': -1, 'wait': 0}[action]}
