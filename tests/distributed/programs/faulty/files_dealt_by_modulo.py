import torch
import torch.distributed as dist


def my_files(files):
    me, size = dist.get_rank(), dist.get_world_size()
    return [name for position, name in enumerate(files) if position % size == me]


def main():
    dist.init_process_group("gloo")
    for name in my_files(["a.bin", "b.bin", "c.bin"]):  # expect: uneven-iterations
        size = torch.tensor(len(name))
        dist.all_reduce(size)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
