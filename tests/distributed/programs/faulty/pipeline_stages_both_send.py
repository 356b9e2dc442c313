import torch
import torch.distributed as dist


def main():
    dist.init_process_group("gloo")
    activations, gradients = torch.ones(4), torch.zeros(4)
    if dist.get_rank() == 0:
        dist.send(activations, dst=1)  # expect: p2p-deadlock
        dist.recv(gradients, src=1)
    else:
        dist.send(gradients, dst=0)
        dist.recv(activations, src=0)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
