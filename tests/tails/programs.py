"""Datasets in many idioms whose tails `--fix` leaves to the batch. `Data()` makes the dataset."""

PLAIN = """
class Data(Base):
    def __getitem__(self, index):
        image = photo(index).astype(np.float32) / 255
        image = (image - MEAN) / STD
        return torch.from_numpy(image.transpose(2, 0, 1).copy()), index
"""

WRITERS = """
def load(sample):
    sample["image"] = photo(sample["id"])
    return sample

def scale(sample):
    sample["image"] = sample["image"].astype(np.float32) / 255
    sample["shape"] = sample["image"].shape
    return sample

def to_tensor(sample):
    sample["image"] = torch.from_numpy(sample["image"].transpose(2, 0, 1))
    return sample
"""

IDIOMS = {
    "plain": PLAIN,
    "torch methods in place": """
        class Data(Base):
            def __getitem__(self, index):
                image = torch.from_numpy(photo(index)).permute(2, 0, 1).float().div_(255)
                F.normalize(image, MEAN.tolist(), STD.tolist(), inplace=True)
                return image
    """,
    "statistics on the image's device, in a dict that is searched": """
        class Data(Base):
            def __getitem__(self, index):
                image = torch.from_numpy(photo(index).transpose(2, 0, 1).astype(np.float32))
                mean = torch.as_tensor(MEAN, dtype=image.dtype, device=image.device)
                sample = {"image": image.sub_(mean[:, None, None])}
                if "id" not in sample.keys():
                    sample["id"] = index
                return sample
    """,
    "float64 with channels last": """
        class Data(Base):
            def __getitem__(self, index):
                image = photo(index)[:, :, ::-1] / 127.5
                image -= 1
                return np.ascontiguousarray(image), str(index)
    """,
    "a grey crop": """
        class Data(Base):
            def __getitem__(self, index):
                image = photo(index, (220, 200))[index : index + 200, 3:190]
                return torch.tensor(image, dtype=torch.float32).unsqueeze(0) * (1 / 255)
    """,
    "Pillow images with one band and with four": """
        class Data(Base):
            def __getitem__(self, index):
                grey, clear = photo(index, (600, 500)), photo(index, (99, 98, 4))
                return T.ToTensor()(Image.fromarray(grey)), F.to_tensor(Image.fromarray(clear))
    """,
    "flips, turns, tables and gains that are drawn": """
        class Data(Base):
            def __getitem__(self, index):
                image = photo(index, (108, 108, 3))
                if random.random() < 0.5:
                    image = image[:, ::-1]
                image = np.rot90(image, np.random.randint(4))
                table = (255 * np.linspace(0, 1, 256) ** random.uniform(0.5, 2)).astype(np.uint8)
                image = cv2.LUT(np.ascontiguousarray(image), table)
                gain = random.uniform(0.8, 1.2)
                if index % 3:
                    image = np.clip(gain * image, 0, 255).astype(np.uint8)
                image = image.astype(np.float32) / 255
                return torch.from_numpy(image).permute(2, 0, 1)
    """,
    "an image, its mask and its boxes in a dict": """
        class Data(Base):
            def __getitem__(self, index):
                image = photo(index)
                mask = cv2.resize(photo(index, (9, 9)), (200, 200), interpolation=0)
                boxes = np.array([[1.5, 2, 30, 40]]) + index
                if random.random() < 0.5:
                    image, mask = cv2.flip(image, 1), cv2.flip(mask, 1)
                    boxes[:, [0, 2]] = image.shape[1] - boxes[:, [2, 0]]
                sample = {"id": index, "boxes": torch.as_tensor(boxes / 104).float()}
                sample["image"] = F.to_tensor(image)
                sample["mask"] = torch.from_numpy(mask).long()
                return sample
    """,
    "two images through one method": """
        class Pair(NamedTuple):
            low: torch.Tensor
            high: torch.Tensor

        class Data(Base):
            @staticmethod
            def centre(image):
                return image * 2 - 1

            def finish(self, image):
                return self.centre(torch.from_numpy(image.transpose(2, 0, 1)).float() / 255)

            def __getitem__(self, index):
                large = photo(index, (120, 128, 3))
                return Pair(self.finish(photo(index)), high=self.finish(large))
    """,
    "frames in a list": """
        class Data(Base):
            def __getitem__(self, index):
                frames = []
                for offset in range(2):
                    frames.append(photo(index + offset).astype("float32") / 255.0)
                return frames, index
    """,
    "views in comprehensions": """
        class Data(Base):
            def __getitem__(self, index):
                first, second = [F.to_tensor(photo(index + view)) for view in range(2)]
                others = {name: photo(len(name)) / 255 for name in ("a", "bc")}
                return F.normalize(first, [0.5], [0.5]), second, others
    """,
    "a Compose with a lambda": """
        class Own(Base):
            def __getitem__(self, index):
                image = Image.fromarray(photo(index, (130, 140, 3)))
                if self.transform is not None:
                    image = self.transform(image)
                return image, index

        def Data():
            steps = [T.RandomResizedCrop(112), T.RandomHorizontalFlip(), T.ToTensor()]
            steps.append(T.Lambda(lambda x: x * 2 - 1))
            return Own(T.Compose(steps))
    """,
    "colour jitter": """
        def Data():
            jitter = T.RandomApply([T.ColorJitter(0.4, 0.4, 0.4, 0.1)], 0.8)
            steps = [jitter, T.RandomGrayscale(0.3), T.RandomVerticalFlip(), T.ToTensor()]
            steps = steps + [T.Normalize(MEAN, STD)]
            return datasets.FakeData(10, (3, 112, 104), transform=T.Compose(steps))
    """,
    "colour jitter of v2": """
        def Data():
            return datasets.FakeData(10, (3, 112, 104), 5, v2.Compose([
                v2.RandomHorizontalFlip(), v2.ColorJitter(0.5, 0.5, 0.5, 0.5), v2.ToImage(),
                v2.ToDtype(torch.float32, scale=True),
            ]))
    """,
    "v2 on tensors, in a subset of a concatenation": """
        def Data():
            steps = v2.Compose([
                v2.ToImage(), v2.RandomCrop(108), v2.RandomHorizontalFlip(),
                v2.ToDtype(torch.float32, scale=True), v2.Normalize([0.5, 0.4, 0.3], [0.2] * 3),
            ])
            fake = datasets.FakeData(6, (3, 112, 120), transform=steps)
            return Subset(ConcatDataset([fake, fake]), range(1, 11))
    """,
    "a Compose of the project's, with pairs": """
        class Compose:
            def __init__(self, steps):
                self.steps = steps

            def __call__(self, image, target):
                for step in self.steps:
                    image, target = step(image, target)
                return image, target

        class Blur:
            def __call__(self, image, target):
                return cv2.blur(image, (3, 3)), target

        class ToTensor:
            def __call__(self, image, target):
                return F.to_tensor(image), torch.as_tensor(target)

        class Normalize(torch.nn.Module):
            def forward(self, image, target):
                return F.normalize(image, [0.5] * 3, [0.25] * 3), target

        class Own(Base):
            def __getitem__(self, index):
                image, target = self.transform(photo(index), [index, 2])
                return image, target.sum()

        def Data():
            return Own(Compose([Blur(), ToTensor(), Normalize()]))
    """,
    "transforms of dicts": """
        class Scale:
            def __call__(self, sample):
                return {"image": sample["image"] / 255, "points": sample["points"] / 104}

        class ToTensor:
            def __call__(self, sample):
                image, points = sample["image"], sample["points"]
                image = image.transpose((2, 0, 1))
                return {"image": torch.from_numpy(image), "points": torch.from_numpy(points)}

        class Own(Base):
            def __getitem__(self, index):
                sample = {"image": photo(index), "points": np.ones((3, 2)) * index}
                if self.transform:
                    sample = self.transform(sample)
                return sample

        def Data():
            return Own(T.Compose([Scale(), ToTensor()]))
    """,
    "transforms that write into their dict": f"""{WRITERS}
class Data(Base):
    def __getitem__(self, index):
        sample = dict(id=index)
        for step in (load, scale, to_tensor):
            sample = step(sample)
        return sample
""",
    "a dict from a method, then a Compose": f"""{WRITERS}
class Data(Base):
    steps = T.Compose([scale, to_tensor])

    def __getitem__(self, index):
        sample = load(dict(id=index))
        sample["other"] = F.to_tensor(photo(index))
        return self.steps(sample), index
""",
    "grey made into three channels": """
        class Data(Base):
            def __getitem__(self, index):
                grey = photo(index, (200, 190))
                tensor = torch.div(torch.from_numpy(grey), 255).unsqueeze(0).repeat(3, 1, 1)
                return tensor, np.rollaxis(np.repeat(grey[..., None] / 255, 3, axis=2), 2)
    """,
    "a subclass that goes on": """
        class Floats(Base):
            def __getitem__(self, index):
                return np.array(Image.fromarray(photo(index)), dtype=np.float32) / 255, index

        class Data(Floats):
            def __getitem__(self, index):
                image, label = super().__getitem__(index)
                return image - MEAN, label + 1
    """,
    "a generator that reuses its buffer": """
        class Data(IterableDataset):
            def __iter__(self):
                frame = np.empty((120, 120, 3), np.uint8)
                for index in range(10):
                    frame[:] = photo(index, frame.shape)
                    yield dict(frame=frame[4:, 2:].astype(np.float32) / 255, index=index)
    """,
    "a dict that is changed in place, key by key": """
        def scale(sample, keys=("left", "right")):
            for key in keys:
                sample[key] = sample[key].astype(np.float32)
            sample["left"] /= 255
            sample["left"] -= MEAN
            sample["third"] = sample.pop("right") * 2
            return sample

        class Data(Base):
            def __getitem__(self, index):
                return scale({"left": photo(index), "right": photo(index + 1)})
    """,
    "a Sequential": """
        class Data(Base):
            steps = torch.nn.Sequential(
                T.RandomCrop((110, 102)), T.ConvertImageDtype(torch.float), T.Normalize(MEAN, STD)
            )

            def __getitem__(self, index):
                return self.steps(torch.from_numpy(photo(index)).permute(2, 0, 1))
    """,
    "v2 with an image and its target": """
        from torchvision import tv_tensors

        class Own(Base):
            def __getitem__(self, index):
                mask = tv_tensors.Mask(photo(index, (112, 104)))
                target = {"mask": mask, "label": torch.tensor([index])}
                image, target = self.transform(Image.fromarray(photo(index)), target)
                return image, target

        def Data():
            types = {tv_tensors.Image: torch.float32, tv_tensors.Mask: torch.int64, "others": None}
            return Own(v2.Compose([
                v2.ToImage(), v2.RandomHorizontalFlip(), v2.ToDtype(types, scale=True),
                v2.Normalize([0.5] * 3, [0.2] * 3, inplace=True), v2.ToPureTensor(),
            ]))
    """,
    "subclasses of torchvision's datasets": """
        class Numbered(datasets.FakeData):
            def __getitem__(self, index):
                image, _ = super().__getitem__(index)
                return image, index

        class Own(datasets.FakeData):
            def __getitem__(self, index):
                return self.transform(photo(index)), index

        def Data():
            size, steps = (3, 112, 104), T.Compose([T.ToTensor()])
            return ConcatDataset([Numbered(5, size, transform=steps), Own(5, transform=steps)])
    """,
    "a subclass that adds to its base's sample": """
        class Named(datasets.FakeData):
            def __init__(self, *args, **kwargs):
                super(Named, self).__init__(*args, **kwargs)

            def __getitem__(self, index):
                sample = super(Named, self).__getitem__(index)
                return sample + (str(index),)

        def Data():
            return Named(10, (3, 112, 104), transform=T.ToTensor())
    """,
    "a transform that is assigned to a part's dataset": """
        def Data():
            whole = datasets.FakeData(12, (3, 112, 104))
            part = Subset(whole, range(10))
            part.dataset.transform = T.Compose([T.ToTensor(), T.Normalize(MEAN, STD)])
            return part
    """,
    "a transform that is assigned to the project's dataset": """
        class Photos(Base):
            def __getitem__(self, index):
                return self.transform(photo(index))

        def Data():
            photos = Photos(None)
            photos.transform = T.ToTensor()
            return photos
    """,
    "the preset of a model's weights": """
        from torchvision.models import ResNet18_Weights

        def Data():
            weights = ResNet18_Weights.DEFAULT
            return datasets.FakeData(10, (3, 112, 104), transform=weights.transforms())
    """,
    "a generator expression": """
        class Data(IterableDataset):
            def load(self, index):
                return torch.from_numpy(photo(index)).float() / 255

            def __iter__(self):
                return ((self.load(index), index) for index in range(10))
    """,
    "an iterator": """
        class Data(IterableDataset):
            def __iter__(self):
                self.left = 10
                return self

            def __next__(self):
                self.left -= 1
                if self.left < 0:
                    raise StopIteration
                return F.to_tensor(photo(self.left)).half()
    """,
}

LOADER = """
def loader(**options):
    return DataLoader(Data(), batch_size=4, **options)
"""
