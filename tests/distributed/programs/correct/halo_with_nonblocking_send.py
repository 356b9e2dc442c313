import torch
import torch.distributed as dist


class Halo:
    def __init__(self):
        self.peer = 1 - dist.get_rank()

    def exchange(self, edge):
        ghost = torch.empty_like(edge)
        request = dist.isend(edge, dst=self.peer)
        dist.recv(ghost, src=self.peer)
        request.wait()
        return ghost


def main():
    dist.init_process_group("gloo")
    print(Halo().exchange(torch.tensor(float(dist.get_rank()))).item())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
