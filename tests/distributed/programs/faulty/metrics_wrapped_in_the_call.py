import torch
import torch.distributed as dist


class Tally:
    def __init__(self):
        self.samples = 10

    def synchronise(self):
        dist.all_reduce(torch.tensor(self.samples))  # expect: collective-on-temporary


def main():
    dist.init_process_group("gloo")
    tally = Tally()
    tally.synchronise()
    print(tally.samples)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
