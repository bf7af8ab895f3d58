package job

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/internal/errs"
)

func TestLocalRanks(t *testing.T) {
	p := Place{Rank: 5, Size: 8, Neighbours: []int{1, 5, 6}}
	assert.Equal(t, 1, p.OwnLocalRank())
	local, near := p.LocalRank(6)
	assert.True(t, near)
	assert.Equal(t, 2, local)
	_, near = p.LocalRank(4)
	assert.False(t, near)
}

func TestSettings(t *testing.T) {
	for entry, want := range map[string]Settings{
		"NEMPILMT=x":           {Stall: time.Minute},
		"NEMPI_LMT=":           {Stall: time.Minute},
		"NEMPI_LMT=auto":       {Stall: time.Minute},
		"NEMPI_LMT=pipeline":   {Stall: time.Minute, PipelineOnly: true},
		"NEMPI_TRANSPORT=auto": {Stall: time.Minute},
		"NEMPI_TRANSPORT=tcp":  {Stall: time.Minute, TCPOnly: true},
		"NEMPI_IFACE=a=b":      {Stall: time.Minute, Interface: "a=b"},
		"NEMPI_ENCRYPT=on":     {Stall: time.Minute, Encrypt: true},
		"NEMPI_ENCRYPT=off":    {Stall: time.Minute},
		"NEMPI_PORTS=":         {Stall: time.Minute},
		"NEMPI_PORTS=7100":     {Stall: time.Minute, Ports: PortRange{7100, 7100}},
		"NEMPI_PORTS=1-65535":  {Stall: time.Minute, Ports: PortRange{1, 65535}},
		"NEMPI_STALL=":         {Stall: time.Minute},
		"NEMPI_STALL=0":        {},
		"NEMPI_STALL=1.5":      {Stall: 1500 * time.Millisecond},
		"NEMPI_STALL=5m":       {Stall: 5 * time.Minute},
	} {
		got, warnings, err := ReadSettings([]string{"HOME=/", entry})
		require.NoError(t, err, entry)
		assert.Equal(t, want, got, entry)
		assert.Empty(t, warnings, entry)
	}
}

func TestBadSettingIsNamed(t *testing.T) {
	for name, values := range map[string][]string{
		"NEMPI_LMT":       {"tcp", "Pipeline", " auto"},
		"NEMPI_TRANSPORT": {"pipeline", "1"},
		"NEMPI_ENCRYPT":   {"1", "true", "On", "auto"},
		"NEMPI_PORTS":     {"0", "0-9", "65536", "1-65536", "9-8", "7100-", "-7100", "1-2-3", "7100:7199", "1,2", "+80", "http"},
		"NEMPI_STALL":     {"-1", "-1s", "soon", "NaN", "inf", "99999999999999"},
	} {
		for _, value := range values {
			_, _, err := ReadSettings([]string{name + "=" + value, "NEMPI_LMT=auto"})
			assert.ErrorIs(t, err, errs.Arg)
			assert.ErrorContains(t, err, name+` is "`+value+`"; use `)
		}
	}
}

func TestUnknownSettingWarns(t *testing.T) {
	got, warnings, err := ReadSettings([]string{"NEMPI_LTM=x", "NEMPI_LMT=pipeline"})
	require.NoError(t, err)
	assert.True(t, got.PipelineOnly)
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], `"NEMPI_LTM"`)
}
