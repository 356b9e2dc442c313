import torch
import torch.distributed as dist


def from_leader(tensor):
    return dist.broadcast(tensor, src=0)  # expect: inplace-result-used


def main():
    dist.init_process_group("gloo")
    offset = from_leader(torch.tensor(dist.get_rank() + 5))
    print(offset.item())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
