import torch
import torch.distributed as dist


def all_reduce(tensor):
    dist.all_reduce(tensor)
    return tensor


def main():
    dist.init_process_group("gloo")
    converted = all_reduce(torch.tensor(1).float())
    dist.all_reduce(kept := torch.ones(()))
    print(converted.item(), kept.item())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
