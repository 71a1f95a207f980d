"""Reads a receipt with RapidOCR, which calls onnxruntime. It needs `pip install rapidocr-onnxruntime`."""

from PIL import Image, ImageDraw, ImageFont
from rapidocr_onnxruntime import RapidOCR

page = Image.new("RGB", (640, 200), "white")
font = ImageFont.load_default(44)
ImageDraw.Draw(page).text((30, 30), "Total due 1,284.50\nThank you", "black", font, spacing=30)
for box, text, score in RapidOCR()(page)[0]:
    print(box, text, f"{score:.3f}")
