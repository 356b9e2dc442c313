def show(overall, meter):
    print(f"{overall:.2f} {meter.value():.2f}")
