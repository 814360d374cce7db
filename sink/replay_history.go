package sink

import (
	"context"
	"fmt"
)

// clearUndescribed removes the versions of the members whose every event a replayed bucket has withdrawn.
// Those that facts have joined stay, without attributes: the current one as a placeholder, and the others empty.
func (dim *dimension) clearUndescribed(ctx context.Context, tx *transaction, bucket int64) error {
	d := dim.dialect
	members := d.Table(dim.Name)
	undescribed := fmt.Sprintf("%s IN (SELECT o.%[1]s FROM %s JOIN %s o ON %s WHERE NOT EXISTS (SELECT 1 FROM %s l WHERE %s AND l.%s > 0))",
		d.Quote(dim.Surrogate), dim.touched(bucket), members, dim.sameKey("o", "t"), d.Table(dim.log.Name), dim.sameKey("l", "t"), originColumn)
	return tx.bulk().execAll(ctx, []string{
		fmt.Sprintf("DELETE FROM %s WHERE %s IS NULL AND %s", members, joinedAtColumn, undescribed),
		fmt.Sprintf(`UPDATE %s SET %s, valid_from = CASE WHEN valid_to IS NOT NULL THEN valid_from END,
			valid_to = CASE WHEN valid_to IS NOT NULL THEN valid_from END WHERE %s`, members, dim.each(dim.state, "%[1]s = NULL", ", "), undescribed),
	})
}
