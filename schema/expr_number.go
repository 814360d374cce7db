package schema

import (
	"cmp"
	"errors"
	"math"
	"math/big"
	"math/bits"
)

// Each operation stays in 64 bits, without allocating, when its result fits them, and turns to fractions otherwise.

var errDivisionByZero = errors.New("division by zero")

func (a operand) rat() *big.Rat {
	if a.ratio != nil {
		return a.ratio
	}
	return new(big.Rat).SetFrac(big.NewInt(a.number), bigPowerOfTen(a.scale))
}

func bigPowerOfTen(n int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

// at returns the number unscaled at a scale no smaller than its own, if that fits.
func (a operand) at(scale int) (int64, bool) {
	shift := scale - a.scale
	if a.ratio != nil || shift < 0 || shift > safeDigits {
		return 0, false
	}
	return product(a.number, powersOfTen[shift])
}

func product(a, b int64) (int64, bool) {
	high, low := bits.Mul64(uint64(max(a, -a)), uint64(max(b, -b)))
	return a * b, high == 0 && low <= math.MaxInt64
}

func align(a, b operand) (x, y int64, scale int, ok bool) {
	scale = max(a.scale, b.scale)
	x, fitsX := a.at(scale)
	y, fitsY := b.at(scale)
	return x, y, scale, fitsX && fitsY
}

func add(a, b operand) (operand, error) {
	if x, y, scale, ok := align(a, b); ok && (x+y > x) == (y > 0) {
		return operand{Value: IntValue(x + y), scale: scale}, nil
	}
	return rational(new(big.Rat).Add(a.rat(), b.rat())), nil
}

func subtract(a, b operand) (operand, error) { return add(a, b.negated()) }

func (a operand) negated() operand {
	if a.ratio != nil || a.number == math.MinInt64 {
		return rational(new(big.Rat).Neg(a.rat()))
	}
	a.number = -a.number
	return a
}

func multiply(a, b operand) (operand, error) {
	if n, ok := product(a.number, b.number); ok && a.ratio == nil && b.ratio == nil {
		return operand{Value: IntValue(n), scale: a.scale + b.scale}, nil
	}
	return rational(new(big.Rat).Mul(a.rat(), b.rat())), nil
}

func divide(a, b operand) (operand, error) {
	const places = 4 // enough for cents and percentages
	if b.sign() == 0 {
		return operand{}, errDivisionByZero
	}
	if x, ok := a.at(a.scale + b.scale + places); ok && b.ratio == nil && x%b.number == 0 {
		return operand{Value: IntValue(x / b.number), scale: a.scale + places}, nil
	}
	return rational(new(big.Rat).Quo(a.rat(), b.rat())), nil
}

// remainder has the sign of a, as in SQL.
func remainder(a, b operand) (operand, error) {
	if b.sign() == 0 {
		return operand{}, errDivisionByZero
	}
	if x, y, scale, ok := align(a, b); ok {
		return operand{Value: IntValue(x % y), scale: scale}, nil
	}
	times, _ := rational(new(big.Rat).Quo(a.rat(), b.rat())).rounded(0, down)
	return subtract(a, rational(new(big.Rat).Mul(times.rat(), b.rat())))
}

func (a operand) sign() int {
	if a.ratio != nil {
		return a.ratio.Sign()
	}
	return cmp.Compare(a.number, 0)
}

func compareNumbers(a, b operand) int {
	if x, y, _, ok := align(a, b); ok {
		return cmp.Compare(x, y)
	}
	return a.rat().Cmp(b.rat())
}

// rounded returns the number with at most scale decimal places, and whether that left it as it was.
func (a operand) rounded(scale int, round rounding) (result operand, exact bool) {
	switch shift := a.scale - scale; {
	case a.ratio == nil && shift <= 0:
		return a, true
	case a.ratio == nil && shift <= safeDigits:
		unit := powersOfTen[shift]
		n, rest := a.number/unit, a.number%unit
		if round.away(cmp.Compare(2*max(rest, -rest), unit), n%2 != 0) {
			n += int64(a.sign())
		}
		return operand{Value: IntValue(n), scale: scale}, rest == 0
	}
	r, unit := a.rat(), bigPowerOfTen(scale)
	n, rest := new(big.Int).QuoRem(new(big.Int).Mul(r.Num(), unit), r.Denom(), new(big.Int))
	if round.away(rest.Lsh(rest, 1).CmpAbs(r.Denom()), n.Bit(0) == 1) {
		n.Add(n, big.NewInt(int64(r.Sign())))
	}
	if n.IsInt64() {
		return operand{Value: IntValue(n.Int64()), scale: scale}, rest.Sign() == 0
	}
	return rational(new(big.Rat).SetFrac(n, unit)), rest.Sign() == 0
}

// fit makes the number a value of a numeric type.
func (a operand) fit(t *Type, round rounding) (Value, error) {
	if t.Kind == Float {
		f, _ := a.rat().Float64()
		return fitFloat(f, a.sign() == 0)
	}
	a, exact := a.rounded(t.Scale, round)
	if !exact && round == "" {
		return Value{}, tooPrecise(*t)
	}
	if n, ok := a.at(t.Scale); ok {
		return t.fromUnscaled(n)
	}
	return parseLongExact([]byte(a.rat().FloatString(t.Scale)), t, "")
}

// numberText spells a number for an error.
func (a operand) numberText() string {
	const placesMax, lengthMax = 12, 60
	places, ends := a.rat().FloatPrec()
	if !ends {
		places = placesMax
	}
	text := a.rat().FloatString(places)
	if !ends || len(text) > lengthMax {
		return text[:min(len(text), lengthMax)] + "..."
	}
	return text
}
