import torch
import torch.distributed as dist


def main():
    dist.init_process_group("gloo")
    weights = torch.zeros(3)
    if dist.get_rank() == 0:
        dist.broadcast(weights, src=0)  # expect: collective-arg-mismatch
    else:
        dist.broadcast(weights, src=1)
    print(weights.tolist())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
