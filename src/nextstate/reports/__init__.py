"""Tables, figures and the HTML report. `build` is the way in."""
