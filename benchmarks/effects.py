"""The ways in which people copy a photo, each with a random strength."""

import io
from random import Random

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps


def brightened(image: Image.Image, random: Random) -> Image.Image:
    return ImageEnhance.Brightness(image).enhance(random.uniform(1.15, 1.5))


def dimmed(image: Image.Image, random: Random) -> Image.Image:
    return ImageEnhance.Brightness(image).enhance(random.uniform(0.5, 0.85))


def recoloured(image: Image.Image, random: Random) -> Image.Image:
    """Hue by up to 36 degrees, and saturation and contrast by up to a half and a quarter."""
    hue, saturation, value = image.convert("HSV").split()
    shift = random.randint(-25, 25)
    image = Image.merge("HSV", (hue.point(lambda level: (level + shift) % 256), saturation, value)).convert("RGB")
    image = ImageEnhance.Color(image).enhance(random.uniform(0.5, 1.5))
    return ImageEnhance.Contrast(image).enhance(random.uniform(0.75, 1.25))


def blurred(image: Image.Image, random: Random) -> Image.Image:
    """By a Gaussian of 0.2% to 1% of the width."""
    return image.filter(ImageFilter.GaussianBlur(image.width * random.uniform(0.002, 0.01)))


def speckled(image: Image.Image, random: Random) -> Image.Image:
    """Up to 4% of the pixels become black or white."""
    pixels, share = np.array(image), random.uniform(0.005, 0.02)
    draw = np.random.default_rng(random.getrandbits(32)).random(pixels.shape[:2])
    pixels[draw < share], pixels[draw > 1 - share] = 0, 255
    return Image.fromarray(pixels)


def mirrored(image: Image.Image, random: Random) -> Image.Image:
    return random.choice([ImageOps.mirror, ImageOps.flip])(image)


def turned(image: Image.Image, random: Random) -> Image.Image:
    """By any angle, with black corners, in the same frame or a larger one. Half are mirrored too."""
    image = mirrored(image, random) if random.random() < 0.5 else image
    return image.rotate(random.uniform(0, 360), Image.Resampling.BILINEAR, expand=random.random() < 0.5)


def cropped(image: Image.Image, random: Random) -> Image.Image:
    """To between 60% and 90% of each side, anywhere."""
    width, height = (round(side * random.uniform(0.6, 0.9)) for side in image.size)
    left, top = random.randint(0, image.width - width), random.randint(0, image.height - height)
    return image.crop((left, top, left + width, top + height))


EFFECTS = (brightened, dimmed, recoloured, blurred, speckled, mirrored, turned, cropped)


def saved(image: Image.Image) -> bytes:
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=80)
    return stream.getvalue()
