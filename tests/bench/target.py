"""Apart from the pool's code, whose libraries would count towards the monitor's memory."""


def verdict(label, value, target, unit="x"):
    outcome = target and f" (target {target:.3g}: {'met' if value <= target else 'MISSED'})"
    print(f"{label}: {value:.3g} {unit}{outcome or ''}")
