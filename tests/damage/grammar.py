"""What generated pipelines are made of.

Every value is 6 by 6, and of one of these types: `u` a colour image, `g` a grey one, `f` a float
colour image, `p` a Pillow image. In a template, `<u>` is any expression of the type, and `<U>` is a
variable, the same one throughout the template. `<V>` is a second variable of the template's type.
`<a>` and `<A>` are of one array type, and `<x>` and `<X>` of any one type. `<c>` is a condition,
and `...` a block.
"""

VARIABLES = {"u": ("a", "b", "c"), "g": ("g", "h"), "f": ("x", "y"), "p": ("p", "q")}


def _lines(text):
    return tuple(text.strip().splitlines())


#: Calls that the linter always moves, so that chains start often.
LEADS = {
    "u": _lines("""
cv2.flip(<u>, 1)
cv2.medianBlur(<u>, 3)
cv2.blur(<u>, (3, 3))
cv2.cvtColor(<u>, cv2.COLOR_BGR2RGB)
cv2.resize(src=<u>, dsize=(6, 6))
cv2.add(<u>, <u>)
cv2.cvtColor(<g>, cv2.COLOR_GRAY2BGR)
"""),
    "g": _lines("""
cv2.cvtColor(<u>, cv2.COLOR_BGR2GRAY)
cv2.equalizeHist(<g>)
cv2.flip(<g>, 0)
"""),
    "f": _lines("""
cv2.flip(<f>, -1)
cv2.GaussianBlur(<f>, (3, 3), 0)
cv2.blur(<f>, (3, 3))
cv2.resize(<f>, (6, 6), interpolation=cv2.INTER_LINEAR)
cv2.flip(<u>, 1).astype(np.float32)
"""),
    "p": _lines("""
ImageOps.mirror(<p>)
ImageOps.invert(<p>)
<p>.transpose(Image.Transpose.ROTATE_90)
<p>.resize((6, 6), Image.BILINEAR)
"""),
}

_ANY = _lines("""
<x> if <c> else <x>
(<X> := <x>)
(lambda: <x>)()
(lambda v=<x>: v)()
[<x>, <x>][flag]
{'k': <x>}['k']
[<x> for _ in range(2)][1]
[v for v in (<x>, <X>)][flag]
next(<x> for _ in range(1))
{'k': <x>}.get('k')
([<x>] + [<x>]).pop()
(<X>, <x>)[1:][0]
list(reversed([<x>, <X>]))[1]
list({'k': <x>}.values())[0]
[v[0] for _, v in {'k': (<x>, 1)}.items()][0]
None or <x>
same(<x>)
<x>.copy()
""")
_ARRAY = _lines("""
<a> + <a>
<a> - <A>
<a> * 2
-<a>
(<a> + 1 - <A>) * 2
3 - 2 * (<a> + <a>)
np.abs(<a> - 1).clip(9, 200).copy()
scribble(<A>) + (<A> * 2 - 1)
(<A> * 2 - 1) + scribble(<A>)
<a>.swapaxes(0, 1)
np.swapaxes(<a>, 0, 1)
np.ascontiguousarray(<a>)
np.asarray(<a>)
np.asanyarray(<a>)
np.array(<a>)
np.array(<a>, copy=None)
np.array(<a>, **{'copy': None})
np.copy(<a>)
np.flip(<a>, 1)
np.fliplr(<a>)
np.rot90(<a>, flag)
np.roll(<a>, flag, 0)
np.tile(<a>, 1)
np.round(<a>)
np.abs(<a>)
np.squeeze(<a>)
np.expand_dims(<a>, 0).squeeze(0)
<a>.ravel().reshape(<A>.shape)
<a>.astype(<A>.dtype, copy=False)
np.split(<a>, 1)[0]
np.vstack(np.split(<a>, 2)[::-1])
np.concatenate(np.split(<a>, 3))
np.stack([<a>, <a>]).max(axis=0)
np.concatenate((<A>, <A>))[3:9]
np.stack([<a>] * 2)[1]
np.maximum(<a>, <a>, out=<A>)
np.add(<a>, <a>, <A>)
np.add(<a>, 1, out=(<A>,))
np.add(<a>, 1, out=<A>, where=<a> > 99)
np.clip(<a>, 20, 200, <A>)
<a>.clip(20, 200)
np.where(<a> > 99, <a>, <a>)
np.nan_to_num(<a>, copy=False)
<a> + np.zeros_like(<a>)
<a> + np.ones(<A>.shape, <A>.dtype)
cv2.flip(<a>, 0, <A>)
cv2.flip(<a>, 0, dst=<a>)
cv2.flip(*(<a>, 1))
cv2.flip(<a>, **{'flipCode': 0, 'dst': <A>})
cv2.absdiff(<A>, <a>)
cv2.threshold(<a>, 90, 200, cv2.THRESH_TRUNC)[1]
cv2.threshold(<a>, 90, 200, cv2.THRESH_BINARY)[-1]
cv2.merge(cv2.split(<a>))
cv2.copyMakeBorder(<a>, 0, 0, 0, 0, cv2.BORDER_REFLECT)
cv2.dilate(<a>, None, iterations=flag)
cv2.medianBlur(<a>, 3 + flag)
<a>[::-1]
<a>[:]
scribble(<a>)
""")
EXPRESSIONS = {
    "u": _ANY + _ARRAY + _lines("""
<f>.astype(np.uint8)
<f>.clip(0, 255).round().astype('uint8')
np.clip(<f>, 0, 255).astype(np.uint8)
np.uint8(<f>)
np.uint8(<u>)
np.ubyte(<f>)
np.array([<f>, <f>], dtype=np.uint8)[1]
np.full_like(<u>, <f>[1, 1, 0])
np.signbit(<f> - 99).view(np.uint8)
cv2.boxFilter(<f>, cv2.CV_16S, (1, 1)).astype(np.uint8)
np.array(<f>, np.uint8)
np.asarray(<f>, dtype=<U>.dtype)
(<f> > 99).view(np.uint8)
cv2.convertScaleAbs(<f>)
quantise(<f>)
np.asarray(<p>)
np.array(<p>)
cv2.merge([<g>, <g>, <g>])
cv2.merge((<G>, <G>, <G>))
np.dstack([<g>] * 3)
np.stack((<g>, <G>, <g>), axis=-1)
cv2.bitwise_and(<u>, <u>, mask=<g>)
cv2.bitwise_not(<u>, <U>, <g>)
<u>.transpose(1, 0, 2)
np.pad(<u>, ((1, 0), (0, 0), (0, 0)), 'edge')[:6]
<u> ** 2 % 7
<u> + np.random.randint(0, 9, (6, 6, 3), np.uint8)
cv2.rectangle(<u>, (1, 1), (3, 3), (9, 9, 9))
"""),
    "g": _ANY + _ARRAY + _lines("""
cv2.split(<u>)[flag]
cv2.split(<u>)[-1]
<u>[..., 0]
<u>.max(axis=2)
<f>.argmax(2).astype(np.uint8)
<f>.mean(axis=2).astype(np.uint8)
np.median(<u>, 2, overwrite_input=True).astype(np.uint8)
np.array(<p>.convert('L'))
cv2.inRange(<f>, (0, 0, 0), (99, 200, 200))
cv2.threshold(<g>, 0, 255, cv2.THRESH_OTSU)[1]
cv2.createCLAHE(2.0, (2, 2)).apply(<g>)
<g>.T
<g> @ <g>
"""),
    "f": _ANY + _ARRAY + _lines("""
<u>.astype(np.float32)
np.float32(<u>)
np.float32(<f>)
<f> / 2
<u> * np.float32(0.5)
np.sqrt(np.abs(<f>) * 64)
np.exp(np.log1p(np.abs(<f>)))
<f> - <f>.mean()
<f> - <f>.min(axis=(0, 1), keepdims=True)
<f> // 3
np.floor(<f>)
cv2.addWeighted(<f>, 0.5, <f>, 0.5, 0)
"""),
    "p": _ANY + _lines("""
Image.fromarray(<u>)
Image.fromarray(<g>).convert('RGB')
<p>.convert('L').convert('RGB')
<p>.convert()
<p>.rotate(90 * flag)
<p>.crop((1, 1, 7, 7))
<p>.crop()
<p>.reduce(1)
<p>.filter(ImageFilter.MedianFilter(3))
<p>.resize(<P>.size)
Image.blend(<p>, <p>, flag / 2)
ImageOps.scale(<p>, 1)
ImageOps.contain(<p>, (6, 6))
ImageOps.fit(<p>, (6, 6))
ImageOps.expand(<p>, 0)
ImageOps.autocontrast(<p>)
ImageOps.equalize(<p>, mask=<P>.convert('L'))
ImageEnhance.Color(<p>).enhance(1 + flag)
ImageEnhance.Brightness(<p>).enhance(0.5)
"""),
}  # fmt: skip

CONDITIONS = _lines("""
flag
not flag
coin()
np.random.rand() < 0.5
<X> is <V>
<X> is not None
isinstance(<X>, np.ndarray)
<a>.mean() > 120
<a>.max() - flag > 200
(<a> == <a>).any()
<A>.ndim == 3
(<f>[1, 1, 0], 0) < (99, 1)
99 in [<f>[1, 1, 0], 0]
<f>[1, 1, 0] - 99
flag and <f>[1, 1, 0] - 99
""")

#: A `;;` ends a line.
STATEMENTS = _lines("""
<A> += <a>
<A> -= 3
<A> *= <A>
<A> += (<A> := <a>)
<A> = <a>;;<A> += <a>;;<V> = cv2.flip(<A>, 0)
<A> = <a>;;<V> = <A>.swapaxes(0, 1);;<V> += 1
<F> /= 2
roi = <A>[:4];;roi += <a>[:4]
for row in <A>:;;    row += <a>[0]
np.put(<U>, range(108), <f>)
np.median(<A>, 0, overwrite_input=True)
<A>[0] = 7
<A>[...] = <a>
<A>[tick()] += <a>[0]
<U>[:] = <f>
<U>[:3], <V> = <f>[:3], <u>
<U>[<f> > 99] = 0
box.image = <u>;;box.image += <u>
box.items['k'] = <x>
<A>.fill(3)
np.copyto(<A>, <a>)
np.add(<A>, 1, out=<A>)
cv2.flip(<a>, 1, <A>)
<A>.flags.writeable = False
scribble(<A>)
<P>.putpixel((0, 0), (1, 2, 3))
<P>.paste(<p>, (2, 2))
<P>.info['mark'] = tick()
<X> = <V>
<X> = <V> = <x>
<X>, <V> = <x>, <x>
<X>, <V> = <V>, <X>
<X>: object = <x>
<X> = <x>; <V> = <x>
[<X>] = [<x>]
del <X>;;<X> = <x>
<x>
g, h, _ = cv2.split(<u>)
g, *rest = cv2.split(<u>);;h = cv2.flip(rest[0], 1)
*_, g = cv2.threshold(<g>, 99, 255, cv2.THRESH_BINARY)
level, <G> = cv2.threshold(<g>, 0, 255, cv2.THRESH_OTSU);;see(level)
pair = cv2.threshold(<g>, 99, 255, 0);;<G> = cv2.flip(pair[1], 0);;see(pair[0])
pair = cv2.threshold(<g>, 99, 255, 0);;<G> = cv2.flip(pair[1], 0);;see(pair[-1])
planes = cv2.split(<u>);;<U> = cv2.merge(planes)
planes = cv2.split(<u>);;<G> = np.asarray(planes[0]);;<G> += 1;;<U> = cv2.merge(planes)
planes = cv2.split(<u>);;planes += planes;;<U> = cv2.merge(planes[1:4])
halves = np.split(<a>, 2);;halves[0] += 1;;<A> = np.concatenate(halves)
top, low = np.split(<a>, 2);;top += low;;<A> = np.vstack([low, top])
top, low = np.split(<a>, [0]);;<A> = np.asarray(low)
<A>, <V> = np.stack([<a>, <a>])
enhancer = ImageEnhance.Contrast(<p>);;<P> = enhancer.enhance(2);;<V> = enhancer.enhance(1)
see(<x>)
see(<a>.sum(), <A>.shape)
see(int(<f>.max()), '%d' % <f>.min())
see(f'{<f>[1, 1, 0]}', str(<F>[1, 1, 1]))
text = '%s %r' % (flag, <f>[1, 1, 0]);;see(text)
see('{:.9f}'.format(<f>.min()))
see((<f>[1, 1, 0] - 99) and 'some', (<f>[1, 1, 0] - 99 or None) is None)
see(max((<f>[1, 1, 0], 'ours'), (99, 'theirs'))[1])
see(sorted([(99, 0), (<f>[1, 1, 0], 1), (99, 2)])[1][1])
see({99: 'flat'}.get(<f>[1, 1, 0]), len({<f>[1, 1, 0], 99}), len({<f>[1, 1, 0]: 1, 99: 2}))
both = [<X>, <x>];;both.pop(0);;<V> = both[0]
both = [<X>, <x>];;del both[0];;<V> = both[0]
values = <x>;;<X> = <x>;;<V> = values
box.items[tick()] = -(<a> * 2 + <A>)
see(tick(), (<a> * tick() - 1) * 2)
<A> += (<A> * 2 - scribble(<A>)) + 1
with suppress(KeyError):;;    <A> = (<a> * 2 - <V>) + fail(<c>)
def bump():;;    <outer> <A>;;    <A> = <a>;;    return 1;;<V> = <A> + (<a> * bump() - 1)
later.append((<a> * 2 + 1).copy().copy)
see(type(<X>).__name__)
see(f'{<A>.dtype} {cv2.flip(<U>, 0).max()}')
see(locals().get('<X>'))
see(eval('<X>'))
later.append(lambda: <x>)
later.append((<x> for _ in range(1)).__next__)
def inner():;;    return <x>;;later.append(inner)
def inner(v):;;    v = cv2.flip(v, 1);;    return v + <a>;;<A> = inner(<a>)
def inner():;;    <outer> <X>;;    <X> = <x>;;inner()
class Inner:;;    v = <x>;;    w = v.copy();;see(Inner.w)
fail(<c>)
assert <c>, see(<x>)
""")

BLOCKS = _lines("""
if <c>:;;...
if <c>:;;...;;else:;;...
if <c>:;;...;;elif <c>:;;...;;else:;;...
for _ in range(2):;;<loop>
for _ in range(flag * 3):;;<loop>;;else:;;...
for <X> in (<x>, <x>):;;<loop>
for <G> in cv2.split(<u>):;;<loop>
while again() and <c>:;;<loop>
while True:;;    if not again():;;        break;;<loop>
try:;;...;;    fail(<c>);;...;;except KeyError:;;...
try:;;...;;except Exception as error:;;    see(error);;else:;;...
try:;;...;;finally:;;...
try:;;...;;    fail(<c>);;except (KeyError, cv2.error):;;    pass;;finally:;;    see(<x>)
with suppress(Exception):;;...;;    fail(<c>);;...
with nullcontext(<x>) as <X>:;;...
with np.errstate(all='raise'):;;...
match flag, <x>:;;    case 0, <X>:;;        <V> = <x>;;    case _ if <c>:;;        <X> = <x>
""")
