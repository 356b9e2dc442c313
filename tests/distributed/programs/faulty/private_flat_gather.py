import torch
import torch.distributed as dist


def main():
    dist.init_process_group("gloo")
    flat = torch.empty(2 * dist.get_world_size())
    dist._all_gather_base(flat, torch.ones(2))  # expect: deprecated-api
    print(len(flat))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
