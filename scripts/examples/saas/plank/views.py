from django.contrib.auth import login
from django.contrib.auth.decorators import login_required
from django.contrib.auth.forms import UserCreationForm
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from . import forms, outbox
from .models import Invitation, Task


def bound(form_class, request, **options):
    return form_class(request.POST if request.method == "POST" else None, **options)


@login_required
def home(request):
    form = bound(forms.TaskForm, request)
    if form.is_valid():
        task = Task.objects.create(owner=request.user, title=form.cleaned_data["title"])
        task.schedule(form.cleaned_data["due_at"])
        return redirect("task", task.pk)
    tasks = Task.objects.filter(done=False).order_by("due_at")
    return render(request, "home.html", {"title": "Tasks", "form": form, "tasks": tasks})


@login_required
def task(request, pk):
    task = get_object_or_404(Task, pk=pk)
    form = bound(forms.CommentForm, request)
    if form.is_valid():
        task.add_comment(request.user, form.cleaned_data["text"])
        return redirect("task", pk)
    return render(request, "task.html", {"title": task.title, "form": form, "task": task})


@login_required
@require_POST
def finish(request, pk):
    get_object_or_404(Task, pk=pk).finish()
    return redirect("home")


@login_required
def invite(request):
    form = bound(forms.InvitationForm, request)
    if form.is_valid():
        Invitation.extend(request.user, form.cleaned_data["email"])
        return redirect("home")
    return render(request, "page.html", {"title": "Invite someone", "form": form})


def join(request, token):
    invitation = get_object_or_404(Invitation.objects.select_for_update(), token=token)
    form = bound(UserCreationForm, request)
    if form.is_valid():
        form.instance.email = invitation.email
        login(request, form.save())
        invitation.delete()
        return redirect("home")
    return render(request, "page.html", {"title": "Join Plank", "form": form})


@login_required
def preferences(request):
    chosen = outbox.preferences(request.user.pk, forms.PreferencesForm.base_fields)
    form = bound(forms.PreferencesForm, request, initial=chosen)
    if form.is_valid():
        for event in form.changed_data:
            outbox.subscribe(request.user.pk, event, form.cleaned_data[event])
        return redirect("preferences")
    return render(request, "page.html", {"title": "Mail me about", "form": form})
