import torch.distributed as dist


class Evaluator:
    def __init__(self, offset, stride):
        self.offset, self.stride = offset, stride

    def score(self, prompts):
        for index in range(self.offset, len(prompts), self.stride):  # expect: uneven-iterations
            lengths = [None] * self.stride
            dist.all_gather_object(lengths, len(prompts[index]))


def main():
    dist.init_process_group("gloo")
    Evaluator(dist.get_rank(), dist.get_world_size()).score(["one", "two", "three"])
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
