"""Read logs of steps, in the forms that users keep them, into transitions."""
