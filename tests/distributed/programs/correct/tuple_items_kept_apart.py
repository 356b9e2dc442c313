import torch
import torch.distributed as dist


def describe_world():
    if not dist.is_initialized():
        return 0, 1
    return dist.get_rank(), dist.get_world_size()


def summed(value):
    _, size = describe_world()
    if size < 2:
        return value
    dist.all_reduce(value)
    return value


def main():
    dist.init_process_group("gloo")
    print(summed(torch.ones(())).item())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
