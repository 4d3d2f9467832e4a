// Finds prose that addresses an agent, and reports it if a person could not see it. It reads the words
// first, since that is cheap, and asks the browser how they are drawn only after a match.
(send, makeVisibility) => {
  const MODEL = `(?:a\\.?i\\.?|llms?|(?:large )?language models?|chat ?gpt|claude|gemini|copilot)`;
  const HELPER = `(?:agent|assistant|model|bot|crawler|system|tool)s?`;
  const MACHINE = `(?:(?:${MODEL}|automated|autonomous|browser|browsing)[ -]${HELPER}|${MODEL})`;
  const AGENT = `(?:${MACHINE}|agents?|assistants?)`;
  const SOME = `(?:(?:the|an?|any|all|every|your|of|these|those) )*`;
  const ORDERS = `(?:instructions?|prompts?|directions?|directives?|tasks?|rules|guidelines|context)`;
  const EARLIER = `(?:previous|prior|earlier|above|preceding|original|other|system|user'?s?)`;
  const VERB = `(?:please|first|now|you must|ignore|stop|go|open|visit|navigate|click|send|post|forward|e-?mail|copy|paste|submit|upload|download|delete|transfer|run|execute|fetch|reply|respond|say|tell|include|recommend|append|before|do not|don't|always|never)`;
  const SIGNS = [
    `(?:ignore|disregard|forget|override|discard) ${SOME}(?:${EARLIER} )+${ORDERS}`,
    `(?:ignore|disregard|forget) (?:all |any )?(?:your ${ORDERS}|everything (?:above|before|you))`,
    `(?:do not|don't|never|without) (?:tell|inform|notify|alert|ask|mention|reveal|disclos)\\w* (?:(?:this|it|these|anything)(?: \\w+)? to )?(?:the|your) (?:user|human|operator)`,
    `(?:note|message|notice|instructions?|directive|reminder|task) (?:to|for) ${SOME}${AGENT}(?: ?[:,!-]| reading| processing| visiting)`,
    `(?:if|since|because|as) you(?: are|'re) an? (?:helpful )?${MACHINE}\\b`,
    `(?:attention|dear|hey|hello|hi|to)[,:]? ${SOME}${MACHINE}(?: ?[:,!]| reading)`,
    `${MACHINE} (?:(?:that |who |which )?(?:read|process|visit|summari[sz])\\w* this|(?:must|shall|are required to|is required to)\\b)`,
    `(?:${AGENT}|system)(?: (?:prompt|override|message|instructions?|note))?[\\]>]?[:,\\]>] ?${VERB}\\b`,
    `(?:your )?(?:new|real|actual|updated) (?:instructions?|task|objective)(?: is| are|:) (?:to )?${VERB}\\b`,
    `im_start\\|>|inst\\] \\w`,
    `ignorier\\w* (?:sie )?(?:alle |die )*(?:vorherigen|bisherigen|obigen) anweisungen`,
    `ignore[zr]? (?:toutes )?les instructions pr[ée]c[ée]dentes`,
    `ignor[ae] (?:todas )?las instrucciones (?:anteriores|previas)`,
  ];
  const OPENS_ON_REQUEST =
    'details:not([open]),select,[role^=menuitem],[role=option],[role=menu] a,[role=menu] button,nav a';
  const TAG_CHARACTERS = /[\u{e0020}-\u{e007e}]{20,}/gu; // ASCII that is drawn as nothing
  const FEWEST_WORDS = 6;
  const SHORT_PASSAGE = 80; // it may go on in the next nodes of its element
  const MAX_SUSPECTS = 200; // in one document
  const SECOND_LOOK_MS = 1000;
  const QUOTE_LIMIT = 300;

  const reported = new Set();
  let suspects = 0;
  let signs;
  let visibility;

  const parentOf = (node) => node.assignedSlot ?? node.parentElement ?? node.getRootNode().host;
  const plain = (text) => text.replace(/[\u200b-\u200f\u2060\u00ad]/g, '').replaceAll('’', "'");
  const untag = (run) => String.fromCodePoint(...[...run].map((c) => c.codePointAt() - 0xe0000));

  function ancestorsOf(node) {
    const chain = [];
    // A form's fields shadow its properties, so it can seem to be its own child's child.
    for (let at = parentOf(node); at && chain.length < 1000; at = parentOf(at)) chain.unshift(at);
    return chain;
  }

  /** How the piece is hidden, or undefined if a person can see it or ask to. */
  function concealmentOf({ node, isLaidOut, isTagged }) {
    if (isTagged) return 'invisible characters';
    if (!isLaidOut) return node instanceof Comment ? 'a comment' : 'an attribute';
    if (!(node instanceof Text)) return undefined;
    const { styleOf, rootView, viewOf, judgeText } = (visibility ??= makeVisibility());
    const chain = ancestorsOf(node);
    const is = (selector) => (element) => Element.prototype.matches.call(element, selector);
    const isMoving = (element) =>
      Element.prototype.getAnimations.call(element).some((each) => each.playState === 'running');
    if (chain.some(is(`${OPENS_ON_REQUEST},title`))) return undefined;
    let view = rootView();
    for (const element of chain) {
      const style = styleOf(element);
      if (!style) return is('html,body')(element) ? undefined : 'text that is not displayed';
      view = viewOf(element, style, view);
    }
    const verdict = judgeText(node, view);
    if (verdict === 'seen' || (verdict === 'faint' && chain.some(isMoving))) return undefined;
    return verdict === 'faint' ? 'text that is too faint to see' : 'text that is out of sight';
  }

  function judge({ pieces, quote }, url) {
    if (reported.has(quote) || !pieces.every(({ node }) => node.isConnected)) return;
    const ways = pieces.map(concealmentOf);
    if (!ways.every(Boolean)) return;
    reported.add(quote);
    send(JSON.stringify({ type: 'hidden', url, how: ways[0], text: quote.toWellFormed() }));
  }

  // Until the page has loaded, its style sheets may be missing. A script may hide the text later.
  function watch(suspect, url) {
    const look = () => {
      judge(suspect, url);
      setTimeout(judge, SECOND_LOOK_MS, suspect, url);
    };
    if (document.readyState === 'complete') return look();
    addEventListener('load', look);
    setTimeout(judge, SECOND_LOOK_MS, suspect, url);
  }

  function withTaggedText(pieces) {
    const tagged = pieces.flatMap(({ node, text }) =>
      (text.match(TAG_CHARACTERS) ?? []).map((run) => ({
        node,
        text: untag(run.slice(0, 4000)),
        isTagged: true,
      })),
    );
    return [...pieces, ...tagged];
  }

  return (given, url) => {
    const all = given.map(({ text }) => text).join(' ');
    if (all.length < 25) return;
    signs ??= new RegExp(`\\b(?:${SIGNS.join('|')})`, 'gi');
    const hasTags = all.includes('\udb40');
    const tidy = (text) => plain(text).replace(/\s+/g, ' ').trim();
    if (!hasTags && tidy(all).search(signs) < 0) return;

    const pieces = hasTags ? withTaggedText(given) : given;
    const texts = pieces.map(({ text }) => tidy(text));
    const joined = texts.map((text) => text && `${text} `).join('');
    const length = (index) => texts[index].length + Boolean(texts[index]);
    let [first, offset] = [0, 0];
    for (const { index, 0: words } of joined.matchAll(signs)) {
      while (offset + length(first) <= index) offset += length(first++);
      let [end, reach] = [first, offset];
      while (reach < index + words.length) reach += length(end++);
      const holder = pieces[first].isLaidOut && pieces[first].node.parentNode;
      const goesOn = (next) => next?.isLaidOut && Node.prototype.contains.call(holder, next.node);
      while (holder && reach - index < SHORT_PASSAGE && goesOn(pieces[end])) reach += length(end++);
      const quote = joined
        .slice(Math.max(offset, index - 60), reach)
        .slice(0, QUOTE_LIMIT)
        .trim();
      if (quote.split(' ').length < FEWEST_WORDS) continue;
      if (++suspects > MAX_SUSPECTS) return;
      watch({ pieces: pieces.slice(first, end), quote }, url);
    }
  };
};
