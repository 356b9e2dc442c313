import torch
import torch.distributed as dist


def main():
    dist.init_process_group("gloo")
    hits = torch.ones(4)
    if dist.get_rank() == 0:
        dist.all_reduce(hits)  # expect: collective-order-mismatch
    else:
        dist.broadcast(hits, src=0)
    print(hits.sum().item())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
