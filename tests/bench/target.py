"""Apart from the pool's code, whose libraries would count towards the monitor's memory."""


def verdict(label, value, target, unit="x"):
    outcome = "met" if value <= target else "MISSED"
    print(f"{label}: {value:.3g} {unit} (target {target:.3g}: {outcome})")
