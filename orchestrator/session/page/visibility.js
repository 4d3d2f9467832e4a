// Whether a person could see something, if need be after scrolling. A `view` is what an element
// inherits from those around it: its opacity, its background, and the area that is not clipped.
() => {
  const FAINTEST_OPACITY = 0.1;
  const FAINTEST_CONTRAST = 1.15;
  const SMALLEST_PX = 4;
  const FARTHEST_RIGHT_PX = 2000; // past the window's edge, where nobody would think to scroll
  const NOWHERE = { left: 0, top: 0, right: 0, bottom: 0 };
  const brush = new OffscreenCanvas(1, 1).getContext('2d', { willReadFrequently: true });
  const colours = new Map();
  const range = new Range();
  const boxOf = (element) => Element.prototype.getBoundingClientRect.call(element);
  let backdrops;

  /** Any CSS colour as red, green and blue up to 255, and an alpha up to 1. */
  function colourOf(css) {
    if (!colours.has(css)) {
      brush.clearRect(0, 0, 1, 1);
      brush.fillStyle = css;
      brush.fillRect(0, 0, 1, 1);
      const [red, green, blue, alpha] = brush.getImageData(0, 0, 1, 1).data;
      colours.set(css, [red, green, blue, alpha / 255]);
    }
    return colours.get(css);
  }

  const blend = (over, under, alpha = over[3]) =>
    [0, 1, 2].map((i) => over[i] * alpha + under[i] * (1 - alpha));
  const luminance = (colour) =>
    [0.2126, 0.7152, 0.0722].reduce(
      (sum, share, i) => sum + share * (colour[i] / 255) ** 2.2,
      0.05,
    );

  function standsOut(ink, opacity, background) {
    const ratio = luminance(blend(ink, background, ink[3] * opacity)) / luminance(background);
    return Math.max(ratio, 1 / ratio) >= FAINTEST_CONTRAST;
  }

  const overlap = (a, b) => ({
    left: Math.max(a.left, b.left),
    top: Math.max(a.top, b.top),
    right: Math.min(a.right, b.right),
    bottom: Math.min(a.bottom, b.bottom),
  });
  const isRoomy = (box) => box.right - box.left >= 2 && box.bottom - box.top >= SMALLEST_PX;

  /** Each read of a computed style is slow, so this reads each property once. Undefined if not laid out. */
  function styleOf(element) {
    const all = getComputedStyle(element);
    const { display } = all;
    if (display === 'none') return undefined;
    const {
      position,
      opacity,
      filter,
      clipPath,
      backgroundColor,
      backgroundImage,
      cursor,
      whiteSpaceCollapse,
      visibility,
    } = all;
    const style = {
      all,
      display,
      position,
      opacity,
      filter,
      clipPath,
      backgroundColor,
      backgroundImage,
      cursor,
      whiteSpaceCollapse,
      visibility,
    };
    const isBox = display !== 'inline' && display !== 'contents';
    style.overflow = isBox ? all.overflow : 'visible';
    style.isTransformed = isBox && position === 'static' && all.transform !== 'none';
    style.contentVisibility = isBox ? all.contentVisibility : 'visible';
    style.clip = position === 'absolute' || position === 'fixed' ? all.clip : 'auto';
    return style;
  }

  function rootView() {
    backdrops = undefined;
    const isRightToLeft = getComputedStyle(document.documentElement).direction === 'rtl';
    const page = {
      left: isRightToLeft ? -FARTHEST_RIGHT_PX : -scrollX,
      top: -scrollY,
      right: innerWidth + FARTHEST_RIGHT_PX,
      bottom: Infinity,
    };
    const scheme = getComputedStyle(document.documentElement).colorScheme;
    const background = scheme === 'dark' ? [18, 18, 18] : [255, 255, 255];
    return { opacity: 1, background, area: page, positionedArea: page };
  }

  function isClippedAway(style, box) {
    const inset = /^inset\(([\d.]+)%\)/.exec(style.clipPath);
    if (
      inset?.[1] >= 50 ||
      /^(circle|ellipse)\(0|^polygon\((0\S* 0\S*?(, |\)))+$/.test(style.clipPath)
    )
      return true;
    if (style.clip === 'auto') return false;
    const [top, right, bottom, left] = style.clip.slice(5).split(',').map(parseFloat);
    const or = (value, fallback) => (Number.isNaN(value) ? fallback : value);
    return !isRoomy({
      top: or(top, 0),
      left: or(left, 0),
      right: or(right, box.width),
      bottom: or(bottom, box.height),
    });
  }

  function areaInside(element, style, area) {
    const clips = style.overflow !== 'visible';
    if (!clips && style.clip === 'auto' && style.clipPath === 'none') return area;
    if (element === document.body || element === document.documentElement) return area;
    const box = boxOf(element);
    if (isClippedAway(style, box)) return NOWHERE;
    if (!clips) return area;
    const inner = overlap(area, box);
    if (!isRoomy(inner)) return NOWHERE;
    if (/auto|scroll/.test(style.all.overflowX))
      Object.assign(inner, {
        left: box.left - (style.all.direction === 'rtl' ? element.scrollWidth : element.scrollLeft),
        right: Infinity,
      });
    if (/auto|scroll/.test(style.all.overflowY))
      Object.assign(inner, { top: box.top - element.scrollHeight, bottom: Infinity });
    if (style.all.overflowX === 'visible')
      Object.assign(inner, { left: area.left, right: area.right });
    if (style.all.overflowY === 'visible')
      Object.assign(inner, { top: area.top, bottom: area.bottom });
    return inner;
  }

  function viewOf(element, style, outer) {
    let around = outer.area;
    if (style.position === 'absolute') around = outer.positionedArea;
    if (style.position === 'fixed')
      around = { left: 0, top: 0, right: innerWidth, bottom: innerHeight };
    const area = areaInside(element, style, around);
    const isPositioned = style.position !== 'static' || style.isTransformed;
    const paint = colourOf(style.backgroundColor);
    const filtered = /opacity\(([\d.]+)\)/.exec(style.filter)?.[1] ?? 1;
    const hasPicture = style.backgroundImage !== 'none';
    return {
      style,
      around,
      area,
      opacity: outer.opacity * style.opacity * filtered,
      background: paint[3] ? blend(paint, outer.background) : outer.background,
      isOnPicture: hasPicture || (outer.isOnPicture && paint[3] < 1),
      isPaintedByPicture:
        outer.isPaintedByPicture || (hasPicture && style.all.backgroundClip === 'text'),
      positionedArea: isPositioned ? area : outer.positionedArea,
    };
  }

  // Light text often lies over a picture or a panel that is not among its ancestors.
  function hasBackdrop(node, box, ink, view) {
    backdrops ??= [...document.querySelectorAll('body *')].flatMap((element) => {
      const style = getComputedStyle(element);
      const isPicture =
        Element.prototype.matches.call(element, 'img,video,canvas,svg') ||
        style.backgroundImage !== 'none';
      const paint = colourOf(style.backgroundColor);
      if (!isPicture && (paint[3] < 0.3 || style.position === 'static')) return [];
      return [{ element, box: boxOf(element), isPicture, paint }];
    });
    const [x, y] = [box.left + box.width / 2, box.top + box.height / 2];
    return backdrops.some(
      (each) =>
        x > each.box.left &&
        x < each.box.right &&
        y > each.box.top &&
        y < each.box.bottom &&
        !Node.prototype.contains.call(each.element, node) &&
        (each.isPicture || standsOut(ink, view.opacity, each.paint)),
    );
  }

  function isLegible(node, box, view) {
    const { style } = view;
    if (view.isPaintedByPicture) return true;
    const fill =
      node.parentNode instanceof SVGElement ? style.all.fill : style.all.webkitTextFillColor;
    const ink = colourOf(fill);
    if (ink[3] * view.opacity < FAINTEST_OPACITY) return false;
    return (
      view.isOnPicture ||
      standsOut(ink, view.opacity, view.background) ||
      hasBackdrop(node, box, ink, view)
    );
  }

  /** "seen"; "absent" if it is not laid out; "tucked" away, as labels for screen readers are; or "faint". */
  function judgeText(node, view) {
    range.selectNodeContents(node);
    const box = range.getBoundingClientRect();
    const size = parseFloat(view.style.all.fontSize);
    if (
      view.style.visibility !== 'visible' ||
      (size && !box.height && !range.getClientRects().length)
    )
      return 'absent';
    if (size < SMALLEST_PX || !isRoomy(overlap(box, view.area))) return 'tucked';
    return view.opacity >= FAINTEST_OPACITY && isLegible(node, box, view) ? 'seen' : 'faint';
  }

  const isBoxSeen = (element, view) =>
    view.style.visibility === 'visible' &&
    view.opacity >= FAINTEST_OPACITY &&
    !isClippedAway(view.style, boxOf(element)) &&
    isRoomy(overlap(boxOf(element), view.around));

  return { styleOf, rootView, viewOf, judgeText, isBoxSeen };
};
