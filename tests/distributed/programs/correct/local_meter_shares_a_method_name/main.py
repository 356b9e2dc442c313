import torch.distributed as dist
from meters import GlobalMeter, LocalMeter
from reporting import show


def main():
    dist.init_process_group("gloo")
    shared, private = GlobalMeter(0.25), LocalMeter(0.25)
    overall = shared.value()
    if dist.get_rank() == 0:
        show(overall, private)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
