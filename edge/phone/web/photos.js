// A photo as RGBA bytes of the model's size. The browser decodes it, in place of Pillow.

export async function pixels(file, {width, height, channels}) {
  const size = {resizeWidth: width, resizeHeight: height, resizeQuality: 'high'};
  const image = await createImageBitmap(file, size);
  const context = new OffscreenCanvas(width, height).getContext('2d', {willReadFrequently: true});
  if (channels < 4) {
    context.fillStyle = 'white';
    context.fillRect(0, 0, width, height);
  }
  context.drawImage(image, 0, 0, width, height);
  image.close();
  return context.getImageData(0, 0, width, height).data;
}
