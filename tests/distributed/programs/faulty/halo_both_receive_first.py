import torch
import torch.distributed as dist


class Halo:
    def __init__(self):
        self.peer = 1 - dist.get_rank()

    def exchange(self, edge):
        ghost = torch.empty_like(edge)
        dist.recv(ghost, src=self.peer)  # expect: p2p-deadlock
        dist.send(edge, dst=self.peer)
        return ghost


def main():
    dist.init_process_group("gloo")
    print(Halo().exchange(torch.ones(2)).tolist())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
