"""Four optimizers race along the flat valley of Beale's function, each at the rate that suits it."""

import fastgd

race = fastgd.plot.animate("beale", ["sgd", "nesterov", "rmsprop", "adam"])
for label, result in race.results.items():
    below = result.values < 0.01
    print(
        f"{label}: "
        + (f"f is below 0.01 after {below.argmax()} steps" if below.any() else "never below 0.01")
    )
race.save("race.gif")
