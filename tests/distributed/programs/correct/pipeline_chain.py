import torch
import torch.distributed as dist


def main():
    dist.init_process_group("gloo")
    stage, stages = dist.get_rank(), dist.get_world_size()
    hidden = torch.zeros(())
    if stage > 0:
        dist.recv(hidden, src=stage - 1)
    hidden += 1
    if stage < stages - 1:
        dist.send(hidden, dst=stage + 1)
    else:
        print(hidden.item())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
