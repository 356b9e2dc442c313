from runtime import Meter


def describe(name: str, meter: Meter):
    return f"{name}={meter.global_mean():.2f}"


def write_report(meters):
    print(describe("accuracy", meters["accuracy"]))
