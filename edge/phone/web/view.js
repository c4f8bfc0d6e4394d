// Small helpers for the page. Text is only ever set as text.

export const $ = id => document.getElementById(id);

export function say(id, text, tone = '') {
  $(id).textContent = text;
  $(id).dataset.tone = tone;
}

export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString('en')} ${count === 1 ? one : many}`;

export const size = bytes => (bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`);

export function offerModel(title, files) {
  for (const link of $('downloads').children) URL.revokeObjectURL(link.href);
  const links = Object.entries(files).map(([name, content]) =>
    Object.assign(document.createElement('a'), {
      href: URL.createObjectURL(new Blob([content], {type: 'application/octet-stream'})),
      download: name,
      textContent: `Download ${name} (${size(content.length)})`,
    }));
  $('downloads').replaceChildren(...links);
  say('model-title', title);
  $('model').hidden = false;
}
