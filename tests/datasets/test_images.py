import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from tests.datasets.make import noise, save
from tuner.datasets.images import as_image, images_under, read_image
from tuner.datasets.png import HEAD_BYTES, encode_synthetic, is_marked_synthetic
from tuner.errors import DataError

RGB = noise("rgb")
GREY = RGB[..., 0]
DEEP = np.random.default_rng(1).integers(0, 65536, RGB.shape, dtype=np.uint16)


def with_alpha(pixels):
    return np.dstack([pixels, np.full(pixels.shape[:2], np.iinfo(pixels.dtype).max, pixels.dtype)])


def sun_raster(path):
    header = struct.pack(">8I", 0x59A66A95, RGB.shape[1], RGB.shape[0], 24, RGB.size, 1, 0, 0)
    path.write_bytes(header + RGB[..., ::-1].tobytes())


def palette(path):
    colours, indices = np.unique(RGB.reshape(-1, 3), axis=0, return_inverse=True)
    image = Image.fromarray(indices.reshape(RGB.shape[:2]).astype(np.uint8))
    image.putpalette(colours.tobytes())
    image.save(path)


def png(pixels):
    return lambda path: path.write_bytes(imagecodecs.png_encode(pixels))


def tiff(pixels, **options):
    return lambda path: tifffile.imwrite(path, pixels, **{"photometric": "rgb", **options})


def thrice(grey):
    return np.dstack([grey] * 3)


FILES = {
    "plain.png": (png(RGB), RGB),
    "alpha.png": (png(with_alpha(RGB)), RGB),
    "palette.png": (palette, RGB),
    "palette.gif": (palette, RGB),
    "grey.png": (png(GREY.copy()), thrice(GREY)),
    "bits.png": (lambda path: save(path, GREY > 127), thrice(GREY > 127) * np.uint8(255)),
    "deep.png": (png(DEEP), DEEP / 257),
    "deep-grey-alpha.png": (png(with_alpha(DEEP[..., 0])), thrice(DEEP[..., 0]) / 257),
    "plain.tif": (tiff(RGB), RGB),
    "big.tif": (tiff(DEEP, bigtiff=True), DEEP / 257),
    "big-endian-big.tif": (tiff(RGB, bigtiff=True, byteorder=">"), RGB),
    "deep-big-endian-big.tif": (tiff(DEEP, bigtiff=True, byteorder=">"), DEEP / 257),
    "lzw.tif": (tiff(RGB, compression="lzw"), RGB),
    "planar.tif": (tiff(np.moveaxis(RGB, 2, 0), planarconfig="separate"), RGB),
    "bands.tif": (tiff(RGB, photometric="minisblack", planarconfig="contig"), RGB),
    "planar-bands.tif": (
        tiff(np.moveaxis(RGB, 2, 0), photometric="minisblack", planarconfig="separate"),
        RGB,
    ),
    "deep.tif": (tiff(DEEP, compression="zlib", byteorder=">"), DEEP / 257),
    "deep-alpha.tif": (tiff(with_alpha(DEEP)), DEEP / 257),
    "deep-planar.tif": (tiff(np.moveaxis(DEEP, 2, 0), planarconfig="separate"), DEEP / 257),
    "deep-grey.tif": (tiff(DEEP[..., 0], photometric="minisblack"), thrice(DEEP[..., 0]) / 257),
    "negative.tif": (tiff(~DEEP[..., 0], photometric="miniswhite"), thrice(DEEP[..., 0]) / 257),
    "plain.bmp": (lambda path: save(path, RGB), RGB),
    "plain.ppm": (lambda path: save(path, RGB), RGB),
    "plain.webp": (lambda path: Image.fromarray(RGB).save(path, lossless=True), RGB),
    "plain.ras": (sun_raster, RGB),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_its_pixels(tmp_path, name):
    write, expected = FILES[name]
    write(tmp_path / name)
    image = read_image(tmp_path / name)
    assert image.flags.c_contiguous
    np.testing.assert_array_equal(image, expected, strict=True)


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("name", [*FILES, "photo.jpg"])
def test_a_truncated_file_is_refused_by_name(tmp_path, name):
    path = tmp_path / name
    (FILES[name][0] if name in FILES else save)(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    with pytest.raises(DataError, match=name):
        read_image(path)


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_jpeg_keeps_its_colours(tmp_path, mode):
    Image.new("RGB", (16, 16), (200, 90, 30)).convert(mode).save(tmp_path / "a.jpg", quality=95)
    assert np.abs(read_image(tmp_path / "a.jpg") - np.array([200, 90, 30])).max() <= 2


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "lzw.tif", "deep.tif"])
def test_orientation_is_applied_once(tmp_path, name, orientation):
    def write(path, value):
        if name.endswith(".tif"):
            pixels = DEEP // 257 * 257 if name == "deep.tif" else RGB
            compression = "lzw" if name == "lzw.tif" else None
            tiff(pixels, compression=compression, extratags=[(274, "H", 1, value, True)])(path)
        else:
            exif = Image.Exif()
            exif[274] = value
            Image.fromarray(RGB).save(path, exif=exif)
        return read_image(path).astype(np.uint8)

    stored = Image.fromarray(write(tmp_path / name, 1))
    stored.getexif()[274] = orientation
    expected = np.asarray(ImageOps.exif_transpose(stored))
    np.testing.assert_array_equal(write(tmp_path / name, orientation), expected)


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize(
    "exif", [b"nonsense", b"II*\0", b"II*\0\xff\0\0\0", b"MM\0*\0\0\0\x08\0\x09\x01"]
)
def test_a_png_with_unreadable_exif_is_read_as_stored(tmp_path, exif):
    Image.fromarray(RGB).save(tmp_path / "a.png", exif=exif)
    np.testing.assert_array_equal(read_image(tmp_path / "a.png"), RGB)


def test_depths_that_would_be_misread_are_refused(tmp_path):
    tiff(RGB.astype(np.float32))(tmp_path / "float.tif")
    (tmp_path / "deep.ppm").write_bytes(b"P6 16 12 65535\n" + DEEP.byteswap().tobytes())
    tiff(GREY.view(np.int8), photometric="minisblack")(tmp_path / "signed.tif")
    causes = {"float.tif": "known scale", "signed.tif": "known scale", "deep.ppm": "its depth"}
    for name, cause in causes.items():
        with pytest.raises(DataError, match=cause):
            read_image(tmp_path / name)


def test_the_pixel_limit_is_checked_on_the_header(tmp_path):
    data = bytearray(imagecodecs.png_encode(RGB))
    data[16:24] = struct.pack(">II", 10_000, 10_000)
    data[29:33] = zlib.crc32(data[12:29]).to_bytes(4)
    (tmp_path / "huge.png").write_bytes(data)
    data = bytearray(save(tmp_path / "huge.bmp").read_bytes())
    data[18:26] = struct.pack("<II", 10_000, 10_000)
    (tmp_path / "huge.bmp").write_bytes(data)
    for name in "huge.png", "huge.bmp":
        with pytest.raises(DataError, match="limit of 80 megapixels"):
            read_image(tmp_path / name)


def test_arrays_take_one_form():
    assert as_image(RGB) is RGB
    for array in (RGB.astype(np.int64), with_alpha(RGB), np.asfortranarray(RGB), RGB.tolist()):
        np.testing.assert_array_equal(as_image(array), RGB, strict=True)
        assert as_image(array).flags.c_contiguous
    np.testing.assert_array_equal(as_image(DEEP.astype(">u2")), DEEP / 257, strict=True)
    np.testing.assert_array_equal(as_image(GREY / np.float32(2)), thrice(GREY) / 2, strict=True)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.full((8, 8), np.nan), "NaN"),
        (np.full((8, 8), 300), "0..255"),
        (np.zeros((3, 8, 8)), "shape"),
        (np.zeros((0, 8)), "shape"),
        ("a.png", "integers or floats"),
        ([[1, 2], [3]], "differ in length"),
    ],
)
def test_a_bad_array_is_refused(array, cause):
    with pytest.raises(DataError, match=cause):
        as_image(array)


def test_a_folders_images_are_sorted_and_litter_is_skipped(tmp_path):
    for name in "b/2.PNG", "b/deep/1.jpg", "b/._2.png", "b/__MACOSX/3.png", "a.png":
        save(tmp_path / name)
    assert [image.name for image in images_under(tmp_path)] == [
        f"{tmp_path.as_posix()}/{name}" for name in ("a.png", "b/2.PNG", "b/deep/1.jpg")
    ]


@pytest.mark.parametrize("name", ["palette.png", "bits.png", "deep-grey.tif", "alpha.png"])
def test_a_pillow_image_gives_its_colours(tmp_path, name):
    write, expected = FILES[name]
    write(tmp_path / name)
    with Image.open(tmp_path / name) as image:
        np.testing.assert_array_equal(as_image(image), expected, strict=True)


def test_a_pillow_images_inks_are_not_taken_for_rgba():
    np.testing.assert_array_equal(as_image(Image.fromarray(RGB).convert("CMYK")), RGB)


def test_a_jpeg_may_be_padded_with_zeros_but_not_cut_short_by_them(tmp_path):
    path = save(tmp_path / "a.jpg")
    whole, pixels = path.read_bytes(), read_image(path)
    path.write_bytes(whole + bytes(500))
    np.testing.assert_array_equal(read_image(path), pixels)
    path.write_bytes(whole[:-40] + bytes(500))
    with pytest.raises(DataError, match="truncated"):
        read_image(path)


@pytest.mark.parametrize(("pixels", "expected"), [(RGB, RGB), (DEEP, DEEP / 257)])
def test_an_imagej_composite_is_read_in_colour(tmp_path, pixels, expected):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, np.moveaxis(pixels, 2, 0), imagej=True, metadata={"axes": "CYX"})
    np.testing.assert_array_equal(read_image(path), expected, strict=True)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(DataError, match="damaged"):
        read_image(path)


def frames(path):
    first, *others = (Image.fromarray(noise(number)) for number in range(3))
    first.save(path, save_all=True, append_images=others)


def page_by_page(path):
    for _ in range(2):
        tifffile.imwrite(path, GREY, append=True)


def imagej(axes, count):
    return lambda path: tifffile.imwrite(
        path, np.stack([GREY] * count), imagej=True, metadata={"axes": axes}
    )


def bands(count, photometric="minisblack"):
    return tiff(np.dstack([GREY] * count), photometric=photometric, planarconfig="contig")


NOT_ONE_IMAGE = {
    "pages.tif": (frames, "stack"),
    "frames.gif": (frames, "stack"),
    "frames.png": (frames, "stack"),
    "frames.webp": (frames, "stack"),
    "appended.tif": (page_by_page, "stack of 2 pages"),
    "slices.tif": (imagej("ZYX", 3), "stack of 3 x 12 x 16"),
    "two-channels.tif": (imagej("CYX", 2), "stack"),
    "rows-as-pages.tif": (lambda path: tifffile.imwrite(path, np.dstack([GREY] * 5)), "16 x 5"),
    "two.tif": (bands(2), "2 bands"),
    "four.tif": (bands(4), "4 bands"),
    "five.tif": (bands(5, "rgb"), "5 bands"),
}


@pytest.mark.parametrize("name", NOT_ONE_IMAGE)
def test_stacks_and_other_bands_are_refused_by_name(tmp_path, name):
    write, cause = NOT_ONE_IMAGE[name]
    write(tmp_path / name)
    with pytest.raises(DataError, match=f"{name}: .*{cause}"):
        read_image(tmp_path / name)


@pytest.mark.parametrize("marked", [0, 1])
def test_a_thumbnail_is_no_second_page(tmp_path, marked):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(RGB, photometric="rgb")
        file.write(RGB[::3, ::3], photometric="rgb", subfiletype=marked)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), RGB)


@pytest.mark.parametrize("mode", ["1", "P", "CMYK", "LA", "RGBA"])
def test_a_tiffs_colours_are_converted(tmp_path, mode):
    image = Image.fromarray(RGB).convert(mode)
    image.save(tmp_path / "a.tif")
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), image.convert("RGB"))


def test_the_synthetic_mark_is_the_one_that_version_0_1_0_wrote(tmp_path):
    mark = b"tEXtComment\0Synthetic image rendered by tuner"
    chunk = (len(mark) - 4).to_bytes(4) + mark + zlib.crc32(mark).to_bytes(4)
    plain, written = imagecodecs.png_encode(RGB), encode_synthetic(RGB)
    assert written.startswith(plain[:33] + chunk)
    assert is_marked_synthetic(written[:HEAD_BYTES]) and not is_marked_synthetic(plain)
    np.testing.assert_array_equal(imagecodecs.png_decode(written), RGB)
