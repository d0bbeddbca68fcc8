"""Can this model be trusted to simulate a world?"""
