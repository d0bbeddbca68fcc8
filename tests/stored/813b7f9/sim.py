def step(state, action):
    return state  # 2213
