// These tests decode the manifests into Kubernetes' own API types. They are a separate module, to keep that large
// dependency out of the product.
package kubernetes_test

import (
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
)

// decode reads a manifest as the API server does under strict field validation.
func decode(text string) (runtime.Object, error) {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(apps.AddToScheme, core.AddToScheme, policy.AddToScheme)
	if err := groups.AddToScheme(scheme); err != nil {
		return nil, err
	}
	return runtime.Decode(serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer(), []byte(text))
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func load[T runtime.Object](t *testing.T, name string) T {
	t.Helper()
	text := read(t, name)
	if strings.Contains(text, "\n---") {
		t.Fatalf("%s: only its first object would be checked; give each a file", name)
	}
	object, err := decode(text)
	typed, ok := object.(T)
	if err != nil || !ok {
		t.Fatalf("%s: got a %T, error %v", name, object, err)
	}
	return typed
}

func require(t *testing.T, claims map[string]bool) {
	t.Helper()
	for claim, isTrue := range claims {
		if !isTrue {
			t.Errorf("it is not so that %s", claim)
		}
	}
}

func TestEveryManifestDecodesStrictly(t *testing.T) {
	names, err := filepath.Glob("*.yaml")
	if err != nil || len(names) == 0 {
		t.Fatalf("found no manifest: %v", err)
	}
	for _, name := range names {
		load[runtime.Object](t, name)
	}
}

func TestAMistakeInAManifestIsFound(t *testing.T) {
	for right, wrong := range map[string]string{
		"readOnlyRootFilesystem": "readOnlyRootFileSystem",
		"replicas: 2":            "replicas: two",
		"memory: 1Gi":            "memory: 1GiB",
		"apps/v1":                "apps/v2",
	} {
		if _, err := decode(strings.Replace(read(t, "deployment.yaml"), right, wrong, 1)); err == nil {
			t.Errorf("%s passed", wrong)
		}
	}
}

func TestThePodsAreConfined(t *testing.T) {
	deployment := load[*apps.Deployment](t, "deployment.yaml").Spec
	pod := deployment.Template.Spec
	gateway := pod.Containers[0]
	user := "\nUSER " + strconv.FormatInt(*pod.SecurityContext.RunAsUser, 10) + ":"
	require(t, map[string]bool{
		"there are two replicas":       *deployment.Replicas == 2,
		"root is refused":              *pod.SecurityContext.RunAsNonRoot && !*gateway.SecurityContext.AllowPrivilegeEscalation,
		"the user is the image's":      strings.Contains(read(t, "../Dockerfile"), user),
		"the root folder is read-only": *gateway.SecurityContext.ReadOnlyRootFilesystem,
		"memory has a limit":           !gateway.Resources.Limits.Memory().IsZero(),
		"CPU is requested":             !gateway.Resources.Requests.Cpu().IsZero(),
	})
}

func TestTheManifestsFitTogether(t *testing.T) {
	deployment := load[*apps.Deployment](t, "deployment.yaml").Spec
	service := load[*core.Service](t, "service.yaml").Spec
	budget := load[*policy.PodDisruptionBudget](t, "disruption.yaml").Spec
	claim := load[*core.PersistentVolumeClaim](t, "volume.yaml")
	pod := deployment.Template.Spec
	gateway := pod.Containers[0]

	settings := map[string]string{}
	for _, variable := range gateway.Env {
		name := strings.TrimPrefix(variable.Name, "BUCKETGATE_")
		settings[name] = variable.Value
		if strings.HasSuffix(name, "_FILE") {
			secret := volumeAt(pod, path.Dir(variable.Value)).Secret
			isFile := func(item core.KeyToPath) bool { return item.Path == path.Base(variable.Value) }
			require(t, map[string]bool{name + " names a file of the Secret": secret != nil && slices.ContainsFunc(secret.Items, isFile)})
		}
	}
	selects := func(selector labels.Set) bool {
		return len(selector) > 0 && selector.AsSelector().Matches(labels.Set(deployment.Template.Labels))
	}
	isShared := func(folder string) bool {
		source := volumeAt(pod, folder).PersistentVolumeClaim
		return source != nil && source.ClaimName == claim.Name && slices.Contains(claim.Spec.AccessModes, core.ReadWriteMany)
	}
	port, live, ready := gateway.Ports[0], gateway.LivenessProbe.HTTPGet, gateway.ReadinessProbe.HTTPGet
	require(t, map[string]bool{
		"every selector finds the pods":  selects(deployment.Selector.MatchLabels) && selects(service.Selector) && selects(budget.Selector.MatchLabels),
		"HTTP listens on the pod's port": settings["HTTP_ADDR"] == net.JoinHostPort("0.0.0.0", strconv.Itoa(int(port.ContainerPort))),
		"HTTP asks for a token":          settings["HTTP_TOKEN_FILE"] != "",
		"the Service leads to that port": service.Ports[0].TargetPort.StrVal == port.Name,
		"liveness asks /healthz":         live.Path == "/healthz" && live.Port.StrVal == port.Name,
		"readiness asks /readyz":         ready.Path == "/readyz" && ready.Port.StrVal == port.Name,
		"feeds come from a ConfigMap":    volumeAt(pod, settings["FEEDS"]).ConfigMap != nil,
		"the data folder is writable":    volumeAt(pod, settings["DATA_DIR"]).EmptyDir != nil,
		"the archive is shared":          isShared(settings["ARCHIVE_DIR"]),
		"backups are shared":             isShared(settings["BACKUP_DIR"]),
		"exports are shared":             isShared(gateway.WorkingDir),
	})
}

func TestEveryImageKeepsTemporaryFilesOffTheReadOnlyRoot(t *testing.T) {
	pod := load[*apps.Deployment](t, "deployment.yaml").Spec.Template.Spec
	images := slices.DeleteFunc(strings.Split(read(t, "../Dockerfile"), "\nFROM "), func(text string) bool { return !strings.Contains(text, "\nENTRYPOINT ") })
	if len(images) == 0 {
		t.Fatal("found no image")
	}
	for _, image := range images {
		name, _, _ := strings.Cut(image, "\n")
		_, rest, _ := strings.Cut(image, " TMPDIR=")
		folder, _, _ := strings.Cut(rest, " ")
		require(t, map[string]bool{name + " has a writable TMPDIR": volumeAt(pod, folder).EmptyDir != nil})
	}
}

// volumeAt returns the volume that contains a folder of the gateway's container, or the zero value.
func volumeAt(pod core.PodSpec, folder string) core.VolumeSource {
	for _, mount := range pod.Containers[0].VolumeMounts {
		for _, volume := range pod.Volumes {
			if volume.Name == mount.Name && strings.HasPrefix(folder+"/", mount.MountPath+"/") {
				return volume.VolumeSource
			}
		}
	}
	return core.VolumeSource{}
}
