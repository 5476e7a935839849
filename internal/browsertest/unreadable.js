(() => {
  // Contrast is as WCAG 2 defines it. Colours are taken to be opaque or wholly transparent.
  const luminance = colour => colour.match(/[\d.]+/g).slice(0, 3).map(n => n / 255)
    .map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4).reduce((total, c, i) => total + c * [0.2126, 0.7152, 0.0722][i], 0);
  const behind = node => {
    const colour = getComputedStyle(node).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(node.parentElement) : colour;
  };
  const scale = node => node ? new DOMMatrix(getComputedStyle(node).transform).a * scale(node.parentElement) : 1;
  const hasText = node => [...node.childNodes].some(child => child.nodeType === Node.TEXT_NODE && child.data.trim());
  return [...document.body.querySelectorAll("*")].filter(node => node.checkVisibility() && hasText(node)).flatMap(node => {
    const style = getComputedStyle(node), size = parseFloat(style.fontSize) * scale(node);
    const [dark, light] = [node instanceof SVGElement ? style.fill : style.color, behind(node)].map(luminance).sort((a, b) => a - b);
    const contrast = (light + 0.05) / (dark + 0.05);
    return contrast < 4.5 || size < 11 ? [`${node.textContent}: ${size.toFixed(1)} px, ${contrast.toFixed(1)}:1`] : [];
  }).join("\n");
})()
